// PROF_THREAD_LOCAL declares a thread-local variable that is safe in signal handlers and hooks.
// glibc allocates a dlopen'ed library's ordinary ones on first use, so there they must be static.
// musl refuses static ones, but allocates ordinary ones ahead of time.
#pragma once

#include <features.h>

#ifdef __GLIBC__
#define PROF_THREAD_LOCAL [[gnu::tls_model("initial-exec")]] constinit thread_local
#else
#define PROF_THREAD_LOCAL constinit thread_local
#endif
