// Calls every form of allocation that the process's allocator has, and checks what they do when
// they fail. Each function named Form* allocates three blocks of 1 KiB and frees two.
// Usage: alloc_forms; or as a library, through RunForms().
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <new>

namespace {

constexpr size_t kSize = 1024;
constexpr size_t kGrown = size_t{1} << 20;
constexpr std::align_val_t kAlign{256};
volatile size_t too_much = SIZE_MAX / 4;
void* volatile kept;
int forms = 0;
int failed_line = 0;

void Expect(bool good, int line = __builtin_LINE()) {
  if (!good) failed_line = line;
}

template <typename Result, typename... Arguments>
Result Call(const char* name, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(dlsym(RTLD_DEFAULT, name))(arguments...);
}

void* PosixMemalign() {
  void* block = nullptr;
  Expect(posix_memalign(&block, 256, kSize) == 0);
  return block;
}

// A program that is not position-independent then has a stub that stands for the function.
void* MallocByAddress() {
  void* (*volatile function)(size_t) = malloc;
  return function(kSize);
}

void* ResizedInPlace(void* block) {
  Expect(Call<size_t>("xallocx", block, too_much, size_t{0}, 0) < too_much);
  return block;
}

}  // namespace

#define FORM(name, allocate, release)                 \
  extern "C" void Form##name() {                      \
    ++forms;                                          \
    void* blocks[3];                                  \
    errno = EDOM;                                     \
    for (void*& block : blocks) block = (allocate);   \
    for (void* p : {blocks[0], blocks[1]}) (release); \
    Expect(errno == EDOM && blocks[2] != nullptr);    \
  }

#define NEW_FORMS(name, New, Delete)                                                  \
  FORM(name, New(kSize), Delete(p))                                                   \
  FORM(name##Sized, New(kSize), Delete(p, kSize))                                     \
  FORM(name##Nothrow, New(kSize, std::nothrow), Delete(p, std::nothrow))              \
  FORM(name##Aligned, New(kSize, kAlign), Delete(p, kAlign))                          \
  FORM(name##AlignedSized, New(kSize, kAlign), Delete(p, kSize, kAlign))              \
  FORM(name##Both, New(kSize, kAlign, std::nothrow), Delete(p, kAlign, std::nothrow)) \
  static void All##name() {                                                           \
    Form##name(), Form##name##Sized(), Form##name##Nothrow();                         \
    Form##name##Aligned(), Form##name##AlignedSized(), Form##name##Both();            \
  }

// NOLINTBEGIN(clang-analyzer-*): the leaks and failing calls are the point.
FORM(Malloc, malloc(kSize), free(p))
FORM(MallocByAddress, MallocByAddress(), free(p))
FORM(Calloc, calloc(4, kSize / 4), free(p))
FORM(Realloc, realloc(nullptr, kSize), Expect(realloc(p, 0) == nullptr))
FORM(Reallocarray, reallocarray(nullptr, 4, kSize / 4), free(p))
FORM(PosixMemalign, PosixMemalign(), free(p))
FORM(AlignedAlloc, aligned_alloc(256, kSize), free(p))
FORM(Memalign, memalign(256, kSize), free(p))
FORM(Valloc, valloc(kSize), free(p))
FORM(Pvalloc, pvalloc(kSize), free(p))
FORM(Mallocx, ResizedInPlace(Call<void*>("mallocx", kSize, 0)), Call<void>("dallocx", p, 0))
FORM(Sdallocx, malloc(kSize), Call<void>("sdallocx", p, kSize, 0))
FORM(TcMalloc, Call<void*>("tc_malloc", kSize), Call<void>("tc_free", p))
NEW_FORMS(New, operator new, operator delete)
NEW_FORMS(NewArray, operator new[], operator delete[])

extern "C" {

void* Outgrown() { return malloc(kSize); }
void* Unmoved() { return malloc(kSize); }

void Grow(void* block, bool jemalloc) {
  kept = jemalloc ? Call<void*>("rallocx", block, kGrown, 0) : realloc(block, kGrown);
  Expect(kept != nullptr);
}

void Fail(void* unmoved) {
  void* volatile const block = unmoved;
  errno = 0;
  Expect(realloc(block, too_much) == nullptr && errno == ENOMEM);
  errno = 0;
  Expect(malloc(too_much) == nullptr && errno == ENOMEM);
  Expect(reallocarray(block, too_much + 1, 4) == nullptr);
  Expect(calloc(too_much + 2, 4) == nullptr);
  void* untouched = block;
  Expect(posix_memalign(&untouched, 3, kSize) == EINVAL);
  Expect(operator new(too_much, std::nothrow) == nullptr);
}

// Gives up at its second call.
void NewHandler() {
  static int calls = 0;
  kept = malloc(kSize);
  if (++calls == 2) std::set_new_handler(nullptr);
}

}  // extern "C"

namespace {

bool NewThrows() {
  try {
    kept = operator new(too_much);
  } catch (const std::bad_alloc&) {
    return true;
  }
  return false;
}

void* CancelInsideNew(void* unwound) {
  struct Witness {
    bool& flag;
    ~Witness() { flag = true; }
  } const witness{*static_cast<bool*>(unwound)};
  std::set_new_handler([] {
    pthread_cancel(pthread_self());
    pthread_testcancel();
  });
  kept = operator new(too_much);
  return nullptr;
}

void CheckUnwinding() {
  std::set_new_handler(NewHandler);
  Expect(NewThrows());
  bool unwound = false;
  pthread_t thread{};
  void* result = nullptr;
  Expect(pthread_create(&thread, nullptr, CancelInsideNew, &unwound) == 0 &&
         pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED && unwound);
  std::set_new_handler(nullptr);
}

void FreeInChild(void* block) {
  const pid_t child = fork();
  if (child == 0) {
    free(block);
    for (int i = 0; i < 1000; ++i) FormMalloc();
    _exit(failed_line != 0);
  }
  int status = -1;
  Expect(waitpid(child, &status, 0) == child && status == 0);
}

}  // namespace
// NOLINTEND(clang-analyzer-*)

extern "C" [[gnu::visibility("default")]] int RunForms() {
  const auto has = [](const char* name) { return dlsym(RTLD_DEFAULT, name) != nullptr; };
  const bool jemalloc = has("mallocx");
  const bool tcmalloc = has("tc_malloc");
  CheckUnwinding();  // First, to show that sampling goes on afterwards.
  FormMalloc(), FormMallocByAddress(), FormCalloc(), FormRealloc(), FormReallocarray();
  FormPosixMemalign(), FormAlignedAlloc(), FormMemalign(), FormValloc();
  AllNew(), AllNewArray();
  if (!jemalloc) FormPvalloc();  // Its free could not take libc's block.
  if (jemalloc) FormMallocx(), FormSdallocx();
  if (tcmalloc) FormTcMalloc();

  void* const unmoved = Unmoved();
  Grow(Outgrown(), jemalloc);
  Fail(unmoved);
  FreeInChild(unmoved);
  printf("%s forms=%d jemalloc=%d tcmalloc=%d failed_line=%d\n", failed_line == 0 ? "ok" : "FAIL",
         forms, jemalloc, tcmalloc, failed_line);
  return failed_line == 0 ? 0 : 1;
}

int main() { return RunForms(); }
