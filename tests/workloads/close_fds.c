// Closes every descriptor but stdout, as daemons do, then appends records to host-N.dat in the
// current folder. Its caller checks the files, since a stray write may come as late as exit.
// Usage: close_fds CPU_SECONDS
#include <fcntl.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

enum { kFiles = 16, kDescriptorsToClose = 65536 };
static const char kRecord[] = "host-data\n";

int main(int argc, char** argv) {
  const double seconds = NumberArgument(argc, argv, 1);
  BurnUntil(seconds / 4);
  for (int fd = 0; fd < kDescriptorsToClose; fd++) {
    if (fd != STDOUT_FILENO) close(fd);
  }

  int files[kFiles];
  for (int i = 0; i < kFiles; i++) {
    char name[32];
    snprintf(name, sizeof name, "host-%d.dat", i);
    files[i] = open(name, O_WRONLY | O_CREAT | O_TRUNC, 0644);
  }
  const ssize_t size = sizeof kRecord - 1;
  long records = 0;
  long errors = 0;
  for (; ThreadCpuSeconds() < seconds; records++) {
    for (int i = 0; i < kFiles; i++) errors += write(files[i], kRecord, size) != size;
    Burn(5000000);
  }
  return Report(errors == 0, "files=%d records=%ld errors=%ld cpu_ms=%.1f", kFiles, records, errors,
                ThreadCpuSeconds() * 1e3);
}
