paddock_library(net ROOT .. LINKS base egress policy PACKAGES libnl-route-3.0 libnftables jansson)
if(TARGET unit-net)
  add_dependencies(unit-net paddock-egress)
endif()
