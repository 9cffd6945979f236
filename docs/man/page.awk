# Turns a command's --help into a manual page. NAME, SUMMARY and VERSION are in the environment.
#
# "Usage:" and the lines under it become the synopsis, and an unindented line that ends in a colon
# a heading. An indented option, or a name in a list of names, starts an entry. Other indented
# lines are shown as they are, and the rest is prose.

function escaped(text) {
  gsub(/\\/, "\\e", text)
  gsub(/-/, "\\-", text)
  gsub(/'/, "\\(aq", text)
  return "\\&" text
}

function enter(next_state) {
  if (state == "verbatim" || state == "usage") {
    print ".fi"
  }
  if (state == "verbatim") {
    print ".RE"
  }
  state = next_state
}

function begin_section(title) {
  enter("")
  section = title
  print ".SH " toupper(title)
}

function begin_body(next_state) {
  if (section == "Synopsis") {
    begin_section("Description")
  }
  enter(next_state)
}

function begin_entry(    gap) {
  begin_body("entry")
  gap = match(text, /  +/)
  print ".TP"
  print "\\fB" escaped(gap ? substr(text, 1, gap - 1) : text) "\\fR"
  if (gap) {
    print escaped(substr(text, gap + RLENGTH))
  }
}

BEGIN {
  summary = ENVIRON["SUMMARY"]
  print ".TH " toupper(ENVIRON["NAME"]) " 1 \"\" \"" ENVIRON["VERSION"] "\""
  print ".SH NAME"
  print ENVIRON["NAME"] " \\- " escaped(tolower(substr(summary, 1, 1)) substr(summary, 2))
}

{
  indent = match($0, /[^ ]/) - 1
  text = substr($0, indent + 1)
}

indent < 0 {
  enter("")
  next
}

sub(/^Usage: +/, "", text) {
  begin_section("Synopsis")
  enter("usage")
  print ".nf"
}

state == "usage" {
  print escaped(text)
  next
}

indent == 0 && /^[A-Z][^.]*:$/ && length($0) < 50 {
  begin_section(substr($0, 1, length($0) - 1))
  next
}

indent == 0 {
  if (state != "prose") {
    begin_body("prose")
    print ".PP"
  }
  print escaped(text)
  next
}

state != "verbatim" && indent <= 6 && (text ~ /^--?[A-Za-z]/ || section ~ /^(Commands|Contenders|Workload .*)$/) {
  begin_entry()
  next
}

state == "entry" {
  print escaped(text)
  next
}

{
  if (state != "verbatim") {
    begin_body("verbatim")
    print ".PP\n.RS 0\n.nf"
  }
  print escaped(substr($0, 3))
}

END {
  enter("")
}
