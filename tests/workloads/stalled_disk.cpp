// Preloaded, it holds up every pwrite for as long as the working directory has a file "stall".

#include <sys/syscall.h>
#include <unistd.h>

extern "C" [[gnu::visibility("default")]] ssize_t pwrite(int fd, const void* bytes, size_t size,
                                                         off_t offset) {
  while (access("stall", F_OK) == 0) usleep(20'000);
  return syscall(SYS_pwrite64, fd, bytes, size, offset);
}
