# bash completion for croft, which says itself what fits at the end of a line.

_croft() {
  local croft=${1/#\~\//$HOME/} word=${2#=} kind start words
  {
    read -r kind start
    words=$(cut -f1)
  } < <("$croft" __complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
  COMPREPLY=() # which makes bash offer files
  case $kind in
  words) mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word") ;;
  folders) compopt -o dirnames ;;
  program)
    if declare -F _command_offset >/dev/null; then
      _command_offset "$start"
    elif ((COMP_CWORD == start)); then
      mapfile -t COMPREPLY < <(compgen -c -- "$word")
    fi
    ;;
  esac
}

complete -o default -F _croft croft
