// A statically linked program, which prints "ready" and waits for its input to end.
#include <sys/prctl.h>
#include <unistd.h>

int main() {
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  char byte = 0;
  return write(STDOUT_FILENO, "ready\n", 6) == 6 && read(STDIN_FILENO, &byte, 1) == 0 ? 0 : 1;
}
