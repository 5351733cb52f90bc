paddock_library(policy ROOT .. LINKS base)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS survey.sh)
file(READ survey.sh script HEX)
string(REGEX REPLACE "(..)" "0x\\1," script ${script})
file(CONFIGURE OUTPUT survey.c @ONLY CONTENT [[
#include "policy/work.h"

const char work_survey_script[] = { @script@ 0 };
]])
target_sources(policy PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/survey.c)
