// Keeps a file open with fopen, as a log viewer would, until its input ends.

#include <stdio.h>

int main(int count, char **arguments) {
  FILE *file = count == 2 ? fopen(arguments[1], "rb") : NULL;
  if (!file) return 1;
  puts("held");
  fflush(stdout);
  while (getchar() != EOF) continue;
  return fclose(file);
}
