# Builds a log in one string, indexes its lines by path, and sorts the paths by their traffic.
use strict;
use warnings;

my %settings = map { split /=/ } @ARGV[1 .. $#ARGV];
my $rows = $settings{rows};

my $log = '';
$log .= sprintf "%d /page/%d/%s %d\n", $_, $_ * 7919 % (int($rows / 3) + 1), 'p' x ($_ % 40), $_ % 1500
  for 1 .. $rows;
my %visits;
for my $line (split /\n/, $log) {
  my ($time, $path, $bytes) = split / /, $line;
  push @{ $visits{$path} }, [$time, $bytes];
}
my @paths = sort { @{ $visits{$b} } <=> @{ $visits{$a} } or $a cmp $b } keys %visits;
print 'checksum=', length($log) + length(join ',', @paths), "\n";
