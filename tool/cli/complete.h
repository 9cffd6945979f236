/* Answering the shells' completion scripts. */
#pragma once

/* `words` follow "croft" on the line, and the last is the one to complete. The first line printed
 * says what fits there: "files", "folders", "program N" where word N starts another program's
 * command line, or "words", after which each line is a word, a tab and a summary. */
void complete(char **words);
