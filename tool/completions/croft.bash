# bash completion for croft. The commands, options and workloads come from its own help.

# Prints "--option VALUE", and likewise "-o VALUE", for each option of a command. A value that
# may be left out, and so must be attached, is printed as "--option =VALUE".
_croft_options() {
  {
    "$1" "$2" --help
    [[ $2 != bench ]] || "$1" bench --list all
  } 2>/dev/null | awk '/^  ? ? ? ? ? ?--?[A-Za-z]/ {
    sub(/^ +/, ""); sub(/  .*/, ""); gsub(/, /, " ")
    if (/^[^ ]*=/) { gsub(/[][]/, ""); sub(/=/, " =") }
    for (i = 1; i <= NF; i++) if ($i ~ /^-/) print $i, ($NF ~ /^-/ ? "" : $NF)
  }' | sort -u
}

# Offers the WORDS that begin with PREFIX.
_croft_offer() {
  mapfile -t COMPREPLY < <(compgen -W "$1" -- "$2")
}

# When this offers nothing, bash falls back to file names.
_croft() {
  local croft=${1/#\~\//$HOME/} word=$2 previous=$3 command=${COMP_WORDS[1]}
  local options value attached= i
  COMPREPLY=()
  if ((COMP_CWORD == 1)) || [[ $command == help ]]; then
    _croft_offer "$("$croft" --help 2>/dev/null |
      sed -n '/^Commands:/,/^$/s/^  \([a-z-]*\).*/\1/p') --help --version" "$word"
    return
  fi

  # What follows -- is another program's command line.
  for ((i = 2; i < COMP_CWORD; i++)); do
    if [[ ${COMP_WORDS[i]} == -- ]]; then
      if declare -F _command_offset >/dev/null; then
        _command_offset $((i + 1))
      elif ((COMP_CWORD == i + 1)); then
        mapfile -t COMPREPLY < <(compgen -c -- "$word")
      fi
      return
    fi
  done

  options=$(_croft_options "$croft" "$command")
  if [[ ${COMP_WORDS[COMP_CWORD]} == = ]]; then
    attached=yes word=
  elif [[ $previous == = ]]; then
    attached=yes previous=${COMP_WORDS[COMP_CWORD - 2]}
  fi
  value=$(awk -v option="$previous" '$1 == option && NF > 1 { print $2; exit }' <<<"$options")
  [[ $value != =* || -n $attached ]] || value=
  if [[ $value == *[a-z\|]* ]]; then
    _croft_offer "${value//[=|]/ }" "$word"
  elif [[ -n $value ]]; then
    return
  elif [[ $word == -* ]]; then
    _croft_offer "$(awk '/^--/ { print $1 }' <<<"$options")" "$word"
  elif [[ $command == bench ]]; then
    [[ $word == */* ]] && value='^  [a-z]' || value='^[a-z]' # cases, or workloads
    _croft_offer "$("$croft" bench --list all 2>/dev/null | awk "/$value/ { print \$1 }")" "$word"
  elif [[ -n $word ]] && "$croft" "$command" --help 2>/dev/null | grep -q '^Usage:.* PROGRAM'; then
    mapfile -t COMPREPLY < <(compgen -c -- "$word")
  fi
}

complete -o default -F _croft croft
