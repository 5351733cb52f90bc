paddock_library(store ROOT .. LINKS wire migrations PACKAGES libpq jansson)
