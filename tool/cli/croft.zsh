#compdef croft
# zsh completion for croft, which says itself what fits at the end of a line.

local -a last=("$PREFIX") answer
if compset -P 1 '--*='; then
  last=("${IPREFIX%=}" = "$PREFIX")
fi
answer=("${(@f)$(${(Q)${~words[1]}} __complete "${(@)words[2,CURRENT-1]}" "${last[@]}" 2>/dev/null)}")

case $answer[1] in
files) _files ;;
folders) _files -/ ;;
words)
  answer=("${(@)${(@)answer[2,-1]/$'\t'/:}%:}")
  _describe word answer
  ;;
program*)
  shift ${answer[1]#* } words
  ((CURRENT -= ${answer[1]#* }))
  _normal
  ;;
esac
