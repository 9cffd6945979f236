#compdef croft
# zsh completion for croft. The commands, options and workloads come from its own help.

local croft=${(Q)${~words[1]}} command=$words[2] help listing indent
local -a names specifications

if ((CURRENT == 2)) || [[ $command == help ]]; then
  names=(${(f)"$($croft --help 2>/dev/null | sed -n '/^Commands:/,/^$/s/^  \([a-z-]*\) */\1:/p')"})
  _describe command names
  return
fi

help=$($croft $command --help 2>/dev/null) || return
[[ $command != bench ]] || listing=$($croft bench --list all 2>/dev/null)

specifications=(${(f)"$(print -rl -- $help $listing | awk '/^  ? ? ? ? ? ?--?[A-Za-z]/ {
  sub(/^ +/, ""); text = $0
  if (!sub(/^([^ ]+ )+ +/, "", text)) text = ""
  gsub(/[][\\]/, "\\\\&", text)
  sub(/  .*/, ""); gsub(/, /, " ")
  optional = /^[^ ]*=/
  if (optional) { gsub(/[][]/, ""); sub(/=/, " ") }
  value = $NF; gsub(/:/, "\\:", value)
  if (value ~ /^-/) action = ""
  else if (gsub(/\|/, " ", value) || value ~ /^[a-z]+$/) action = ":value:(" value ")"
  else action = ":" value ":" (value ~ /DIR/ ? "_files -/" : value ~ /FILE|PATH/ ? "_files" : " ")
  for (i = 1; i <= NF && $i ~ /^-/; i++) {
    if (!($i in texts)) texts[$i] = text
    form = action == "" ? "" : optional ? "=-" : $i ~ /^--/ ? "=" : "+"
    specifications[$i] = "*" $i form "[" texts[$i] "]" (optional ? ":" : "") action
  }
}
END {
  for (option in specifications) print specifications[option]
}')"})

if [[ $command == bench ]]; then
  [[ $PREFIX != */* ]] || indent='  ' # cases, not workloads
  names=(${(f)"$(print -r -- $listing | sed -n "s/^$indent\([a-z][^ ]*\)[ *]*/\1:/p")"})
  specifications+=('*: :{_describe workload names}')
elif [[ ${help%%$'\n'*} == *' PROGRAM'* ]]; then
  specifications+=('(-)1:program:_command_names -e' '*::argument:_normal')
else
  specifications+=('*:file:_files')
fi

shift words
((CURRENT--))
_arguments -S $specifications
