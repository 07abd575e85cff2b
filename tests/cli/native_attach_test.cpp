#include <linux/seccomp.h>

#include <cstddef>
#include <vector>

#include "binary/seccomp.h"
#include "cli/attach/native/obstacles.h"
#include "cli/attach/native/seccomp_filter.h"
#include "tests/support/catch.h"

namespace prof {
namespace {

TEST_CASE("a seccomp filter is fatal if any arguments lead to a kill") {
  const uint32_t verdict = GENERATE(SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_KILL_THREAD,
                                    SECCOMP_RET_TRAP, SECCOMP_RET_ERRNO | 1, SECCOMP_RET_LOG);
  const bool is_fatal = verdict != (SECCOMP_RET_ERRNO | 1) && verdict != SECCOMP_RET_LOG;
  // Allows calls below 10, and call 20 unless its first argument is odd.
  const std::vector<sock_filter> filter = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, 10, 0, 3),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 20, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args)),
      BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, 1, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      BPF_STMT(BPF_RET | BPF_K, verdict),
  };
  CHECK_FALSE(MayKillFor(filter, 9));
  CHECK(MayKillFor(filter, 10) == is_fatal);
  CHECK(MayKillFor(filter, 20) == is_fatal);
  CHECK(MayKillFor(std::span(filter).first(3), 9));
}

TEST_CASE("filters are taken to be ours only if the kernel counts them") {
  CHECK(HaveAsManyFilters("Seccomp:\t2\nSeccomp_filters:\t1\n",
                          "Seccomp:\t2\nSeccomp_filters:\t1\n"));
  CHECK_FALSE(HaveAsManyFilters("Seccomp:\t2\nSeccomp_filters:\t1\n",
                                "Seccomp:\t2\nSeccomp_filters:\t2\n"));
  CHECK_FALSE(HaveAsManyFilters("Seccomp:\t2\n", "Seccomp:\t2\n"));
}

TEST_CASE("a refusal of ptrace is explained by its likeliest cause") {
  const auto why = [](const TracingRights& rights) { return ExplainRefusal(rights).message(); };
  CHECK_THAT(why({.yama_scope = 1}), HasText("ptrace_scope is 1") && HasText("sudo"));
  CHECK_THAT(why({.yama_scope = 3, .has_capability = true}), HasText("LD_PRELOAD"));
  CHECK_THAT(why({.is_root = true, .is_same_user = false}), HasText("--cap-add SYS_PTRACE"));
  CHECK_THAT(why({.yama_scope = 1, .is_dumpable = false}), HasText("not dumpable"));
  CHECK_THAT(why({.has_capability = true}), HasText("security module"));
}

}  // namespace
}  // namespace prof
