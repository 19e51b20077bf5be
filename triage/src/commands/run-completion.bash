# shellcheck shell=bash
_fabtrace_or_command() {
    if [[ ${COMP_WORDS[1]} == run && $2 != -* && ($3 == run || $3 == --) ]]; then
        mapfile -t COMPREPLY < <(compgen -c -- "$2")
    else
        _fabtrace "$@"
    fi
}
complete -F _fabtrace_or_command -o bashdefault -o default fabtrace
