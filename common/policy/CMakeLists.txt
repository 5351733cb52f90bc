paddock_library(policy ROOT .. LINKS base)
paddock_embed(policy work_survey_script survey.sh)
