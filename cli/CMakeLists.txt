# Everything that needs Linux or root is in up/.
paddock_library(cli FOLDERS client verbs up LINKS base PACKAGES libcurl jansson gnutls)
paddock_program(paddock cli)
