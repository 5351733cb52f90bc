# Completion for fish. The program itself knows the answers: see cli/complete.h.

function __paddock_complete
    set -l words (commandline --current-process --cut-at-cursor --tokenize)
    set -l partial (commandline --current-token --cut-at-cursor)
    set -l answers ($words[1] --complete $words[2..] "$partial" 2>/dev/null)
    switch "$answers[1]"
        case :files
            __fish_complete_path "$partial"
        case :folders
            __fish_complete_directories "$partial"
        case '*'
            string join \n -- $answers
    end
end

complete --command paddock --no-files --arguments '(__paddock_complete)'
