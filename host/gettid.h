// gettid(), which glibc has only from 2.30.
// Context: safe in a signal handler.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#if defined(__GLIBC__) && __GLIBC__ == 2 && __GLIBC_MINOR__ < 30
inline pid_t gettid() noexcept { return static_cast<pid_t>(syscall(SYS_gettid)); }
#endif
