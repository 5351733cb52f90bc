# Read by every command, interactive or not, so that what installers append here takes effect.

if [ -n "${PS1-}" ]; then
    PS1='\u@\h:\w\$ '
    alias ls='ls --color=auto'
fi
