# Reads lines of a name, `ours` or `stock`, and amounts to add up: seconds, unless `unit` is set. Prints the ratio
# of the least sums for each name, and the geometric mean of those.
!($1 in seen) { seen[$1]; names[++count] = $1 }
!least[$1, $2] || $3 + $4 < least[$1, $2] { least[$1, $2] = $3 + $4 }
END {
  for (i = 1; i <= count; i++) {
    ratio = least[names[i], "ours"] / least[names[i], "stock"]
    printf "%-20s %.3f of %s %s\n", names[i], ratio, least[names[i], "stock"], unit ? unit : "s"
    sum += log(ratio)
  }
  printf "mean %.3f\n", exp(sum / count)
}
