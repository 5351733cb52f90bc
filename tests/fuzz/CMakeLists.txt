# Each FOLDER/NAME.c is the program fuzzers/NAME, of the preset `fuzz`. Other builds only tell
# clang-tidy how to compile them.

# fuzz_folder(LIBRARY [SOURCE...]): with sources, only those of the library are compiled.
function(fuzz_folder library)
  set(tested ${library})
  if(ARGN)
    set(tested fuzzed_${library})
    get_target_property(folder ${library} SOURCE_DIR)
    get_target_property(links ${library} LINK_LIBRARIES)
    list(REMOVE_ITEM links blob dashboard_assets net nng::nng store tls)
    list(TRANSFORM ARGN PREPEND ${folder}/)
    add_library(${tested} STATIC EXCLUDE_FROM_ALL ${ARGN})
    set_target_properties(${tested} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
    target_include_directories(${tested} PUBLIC $<TARGET_PROPERTY:${library},INCLUDE_DIRECTORIES>)
    target_link_libraries(${tested} PUBLIC ${links} wire)
  endif()

  file(GLOB sources CONFIGURE_DEPENDS ${library}/*.c)
  foreach(source IN LISTS sources)
    get_filename_component(name ${source} NAME_WE)
    add_executable(fuzz-${name} EXCLUDE_FROM_ALL ${source})
    set_target_properties(fuzz-${name} PROPERTIES OUTPUT_NAME ${name}
                          RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzzers)
    target_link_libraries(fuzz-${name} PRIVATE fuzz_support ${tested})
    # What no target reaches is dropped, and with it the need for the rest of the library.
    target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer LINKER:-z,start-stop-gc)
    add_dependencies(fuzzers fuzz-${name})
  endforeach()
endfunction()

add_custom_target(fuzzers)
add_library(fuzz_support OBJECT EXCLUDE_FROM_ALL fuzz.c)
target_include_directories(fuzz_support PUBLIC .)
target_link_libraries(fuzz_support PUBLIC base)

fuzz_folder(base)
fuzz_folder(policy)
fuzz_folder(wire)
fuzz_folder(blob blob.c folder.c index.c s3.c s3_reply.c)
fuzz_folder(api core/field.c core/field_json.c core/field_schema.c core/json.c core/scope.c
                envd/connect.c envd/entry.c envd/gunzip.c envd/media.c envd/multipart.c
                envd/signature.c http/address.c http/origin.c http/path.c http/reply.c
                http/request.c http/router.c mcp/excerpt.c mcp/fleet/clone.c mcp/job_report.c
                mcp/named/mappings.c mcp/protocol.c mcp/shape.c mcp/tool.c oauth/uri.c
                preview/cloudflared.c preview/response.c preview/rewrite.c service/paging.c
                service/port.c service/region.c)
fuzz_folder(egress dns.c gate.c hello.c lookup.c request.c resolvers.c rules_file.c)
fuzz_folder(net packet.c)
fuzz_folder(node agent/journal.c agent/seal.c agent/slots.c artifact/manifest.c build/probe.c
                 build/reference.c build/transcript.c gpu/cdi.c process/patience.c relay/dialogue.c
                 runtime/devices.c runtime/microvm/pages.c runtime/microvm/qmp.c runtime/oci.c)
fuzz_folder(guest account.c file/path.c job/census.c proc.c sudo/options.c sudo/sudoers.c)
fuzz_folder(cli bundle/bundle.c bundle/harmless.c bundle/manifest.c client/client.c client/connect.c
                client/env_file.c client/http.c client/json.c client/local.c client/login.c
                client/tunnel.c copy/tar.c dockerfile/dockerfile.c dockerfile/ignore.c
                dockerfile/syntax.c handoff/agent.c handoff/narrator.c mcp/events.c
                mcp/http_request.c output.c path.c up/archive.c)
