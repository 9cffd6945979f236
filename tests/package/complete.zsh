# zsh complete.zsh FOLDER LINE: what Tab offers at the end of LINE. Completion needs the line
# editor, so this types into another zsh on a terminal. It writes to the current folder.
mkdir -p functions && cp $1/croft.zsh functions/_croft && : >offered || exit
cat >setup.zsh <<'END'
fpath=($PWD/functions $fpath)
autoload -U compinit && compinit -u
compadd() {
  local -a matches
  if ((!${@[(I)-[OAD]]})); then
    builtin compadd -O matches "$@"
    ((!$#matches)) || print -rl -- $matches >>offered
  fi
  builtin compadd "$@"
}
complete-and-leave() { _main_complete; exit }
zle -C complete-and-leave complete-word complete-and-leave
bindkey '^I' complete-and-leave
END
zmodload zsh/zpty
zpty typist TERM=vt100 zsh -f -i
zpty -w typist 'source setup.zsh; PS1=$((6 * 7))ready'
zpty -r typist ignored '*42ready*' || exit
zpty -w -n typist $2$'\t'
zpty -r typist >/dev/null
sort -u offered
