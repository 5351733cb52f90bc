# Everything that needs Linux or root is in up/.
paddock_library(cli FOLDERS client copy verbs up LINKS base
                PACKAGES libcurl jansson libarchive gnutls)
paddock_program(paddock cli)
