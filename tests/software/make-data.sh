# Writes the files that several jobs read into the current folder, which they know as $DATA.
set -eu

awk 'BEGIN {
  split("ka lo mi ne ru sa ti vo ze bu", part)
  for (i = 1; i <= 300000; i++) {
    seed = (seed * 16807 + 11) % 2147483647
    word = ""
    for (n = seed % (i % 3 ? 1000 : 100000) + 1; n > 0; n = int(n / 10)) word = word part[n % 10 + 1]
    printf "%s%s", word, i % 10 ? " " : "\n"
  }
}' >words.txt

awk '{ printf "%s{\"id\":%d,\"customer\":\"%s\",\"items\":[\"%s\",\"%s\"],\"price\":%d}\n",
       (NR > 1 ? "," : "["), NR, $1, $2, $3, NR * 31 % 997 } END { print "]" }' words.txt >orders.json

awk 'BEGIN { print "<html><head><title>Orders</title></head><body>" }
     NR % 20 == 1 { print "<h2>" $1 "</h2><table>" }
     { printf "<tr><td>%d</td><td><b>%s</b></td><td><a href=\"#%s\">%s</a> %s %s</td></tr>\n", NR, $1, $2, $3, $4, $5 }
     NR % 20 == 0 { print "</table>" }
     NR == 4000 { print "</body></html>"; exit }' words.txt >page.html

awk 'NR <= 150 { printf "int f%d(int *a, int n) { int s = 0; for (int i = 0; i < n; i++) s += a[i] %% %d ? a[i] * i : s / 3; return s; }\n", NR, NR + 1 }
     END { print "int main(void) { int a[] = {1, 2, 3}; return f7(a, 3) != 8; }" }' words.txt >program.c

awk 'BEGIN { print "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"800\" height=\"800\">" }
     NR <= 1200 { printf "<circle cx=\"%d\" cy=\"%d\" r=\"%d\" fill=\"#%06x\" opacity=\"0.5\"/>\n", NR * 37 % 800, NR * 91 % 800, NR % 30 + 2, NR * 7919 }
     END { print "</svg>" }' words.txt >drawing.svg
