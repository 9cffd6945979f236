# A page of tables for w3m to lay out, which takes many small strings.
BEGIN {
  print "<html><body>"
  for (table = 1; table <= tables; table++) {
    print "<h2>Table " table "</h2><table border=1>"
    for (row = 1; row <= 20; row++)
      print "<tr><td><a href='#" row "'>row " row "</a><td><ul><li>" table * row "</ul></tr>"
    print "</table>"
  }
  print "</body></html>"
}
