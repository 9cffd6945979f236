# bash complete.bash FOLDER LINE: what Tab offers at the end of LINE.
source "$1/croft.bash"
read -ra COMP_WORDS <<<"$2"
COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
_croft croft "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
printf '%s\n' "${COMPREPLY[@]}"
