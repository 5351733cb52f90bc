# Writes assets.c from FILES, which lie below ROOT.
foreach(file IN LISTS FILES)
  file(RELATIVE_PATH path ${ROOT} ${file})
  file(SIZE ${file} size)
  file(SHA256 ${file} hash)
  string(SUBSTRING ${hash} 0 20 hash)
  file(READ ${file} content HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" content "${content}")
  string(APPEND rows "    { \"${path}\", \"\\\"${hash}\\\"\", { \"${content}\", ${size} } },\n")
endforeach()

file(WRITE assets.c
     "#include \"assets.h\"\n\nconst struct asset dashboard_assets[] = {\n${rows}    { 0 },\n};\n")
