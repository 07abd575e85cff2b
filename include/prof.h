/* libprof's C API: labels, trace ids, spans and commands. It needs no linking but -ldl, before
 * glibc 2.34. Without the library in the process, every function does nothing.
 * Threads: any. Not for signal handlers. docs/labels.md has the limits. */
#ifndef LIBPROF_PROF_H
#define LIBPROF_PROF_H

#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(readability-identifier-naming,modernize-*,misc-definitions-in-headers): this is C */

/* A thread's labels and ids, to restore them or to carry them to another thread. */
typedef struct prof_context {
  uint64_t opaque[5];
} prof_context;

typedef struct prof_span {
  uint64_t opaque[2];
} prof_span;

typedef void (*prof_output)(const char* bytes, size_t size, void* argument);

/* What the library exports. Later releases only add to its end. */
typedef struct prof_api {
  size_t size;
  const char* (*execute)(const char* options, prof_output output, void* argument);
  void (*label_set)(const char* key, const char* value);
  void (*trace_set)(uint64_t trace_high, uint64_t trace_low, uint64_t span_id);
  prof_context (*context_get)(void);
  void (*context_set)(const prof_context* context);
  prof_span (*span_begin)(const char* name);
  void (*span_end)(prof_span span);
  void (*span_record)(const char* name, uint64_t duration_ns);
} prof_api;

/* One for all the files of a program or library. */
typedef struct prof_search {
  const prof_api* found;
  time_t last_look;
} prof_search;
__attribute__((weak, visibility("hidden"))) prof_search prof_search_v1;

/* Null while the library is absent. It may be attached later, so this looks again once a
 * second, with dlsym. */
static inline const prof_api* prof_find_api(int look_now) {
  const prof_api* api = __atomic_load_n(&prof_search_v1.found, __ATOMIC_ACQUIRE);
  time_t now = 0;
  if (api) return api;
  now = time(NULL);
  if (!look_now && now == __atomic_load_n(&prof_search_v1.last_look, __ATOMIC_ACQUIRE))
    return __atomic_load_n(&prof_search_v1.found, __ATOMIC_ACQUIRE);
  /* The null handle is RTLD_DEFAULT, which needs _GNU_SOURCE. */
  api = (const prof_api*)dlsym(NULL, "libprof_api_v1");
  if (!api && dlsym(NULL, "JNI_GetCreatedJavaVMs")) {
    /* A JVM keeps its agents' symbols apart. */
    void* agent = dlopen("libprof.so", RTLD_LAZY | RTLD_NOLOAD);
    if (agent) api = (const prof_api*)dlsym(agent, "libprof_api_v1");
  }
  if (api) {
    __atomic_store_n(&prof_search_v1.found, api, __ATOMIC_RELEASE);
  } else {
    dlerror();
  }
  __atomic_store_n(&prof_search_v1.last_look, now, __ATOMIC_RELEASE);
  return api;
}

static inline int prof_available(void) { return prof_find_api(1) ? 1 : 0; }

/* Carries out an option string, such as "start,event=cpu" or "dump,collapsed". A reply goes to
 * `output`, which may be null and must not throw. Returns null, or an error that lasts until this
 * thread's next call.
 */
static inline const char* prof_execute(const char* options, prof_output output, void* argument) {
  const prof_api* api = prof_find_api(1);
  return api ? api->execute(options, output, argument) : "libprof is not loaded";
}

/* This thread's samples have the label from now on. A null `value` removes it. Both are copied. */
static inline void prof_label_set(const char* key, const char* value) {
  const prof_api* api = prof_find_api(0);
  if (api) api->label_set(key, value);
}

/* All zero removes them. */
static inline void prof_trace_set(uint64_t trace_high, uint64_t trace_low, uint64_t span_id) {
  const prof_api* api = prof_find_api(0);
  if (api) api->trace_set(trace_high, trace_low, span_id);
}

static inline prof_context prof_context_get(void) {
  const prof_api* api = prof_find_api(0);
  const prof_context none = {{0}};
  return api ? api->context_get() : none;
}

/* Null removes all labels and ids. */
static inline void prof_context_set(const prof_context* context) {
  const prof_api* api = prof_find_api(0);
  if (api) api->context_set(context);
}

/* Times an operation of this thread, whose samples have the label `span` meanwhile. Spans nest. */
static inline prof_span prof_span_begin(const char* name) {
  const prof_api* api = prof_find_api(0);
  const prof_span none = {{0}};
  return api ? api->span_begin(name) : none;
}

static inline void prof_span_end(prof_span span) {
  const prof_api* api = prof_find_api(0);
  if (api) api->span_end(span);
}

/* For an operation of this thread that has just ended, and that you have timed yourself. */
static inline void prof_span_record(const char* name, uint64_t duration_ns) {
  const prof_api* api = prof_find_api(0);
  if (api) api->span_record(name, duration_ns);
}

/* NOLINTEND(readability-identifier-naming,modernize-*,misc-definitions-in-headers) */

#ifdef __cplusplus
}

namespace libprof {

/* Each of these restores, at its end, all the labels and ids that the thread had before. */
class ContextScope {
 public:
  ContextScope() = default;
  explicit ContextScope(const prof_context& context) { prof_context_set(&context); }
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope() { prof_context_set(&before_); }

 private:
  const prof_context before_ = prof_context_get();
};

class LabelScope : ContextScope {
 public:
  LabelScope(const char* key, const char* value) { prof_label_set(key, value); }
};

class TraceScope : ContextScope {
 public:
  TraceScope(uint64_t trace_high, uint64_t trace_low, uint64_t span_id) {
    prof_trace_set(trace_high, trace_low, span_id);
  }
};

class SpanScope {
 public:
  explicit SpanScope(const char* name) : span_(prof_span_begin(name)) {}
  SpanScope(const SpanScope&) = delete;
  SpanScope& operator=(const SpanScope&) = delete;
  ~SpanScope() { prof_span_end(span_); }

 private:
  const prof_span span_;
};

}  // namespace libprof
#endif

#endif
