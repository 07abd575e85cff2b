#include "cli/attach/native/system_calls.h"

#include <linux/futex.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <initializer_list>

namespace prof {
namespace {

bool IsAmong(int64_t value, std::initializer_list<int64_t> values) {
  return std::find(values.begin(), values.end(), value) != values.end();
}

// Newer processors have only the successors of these.
bool IsOldWait([[maybe_unused]] int64_t number) {
#ifdef SYS_poll
  return IsAmong(number, {SYS_poll, SYS_select, SYS_epoll_wait, SYS_pause});
#else
  return false;
#endif
}

}  // namespace

bool SystemCall::was_interrupted() const {
  return number >= 0 && IsAmong(result, {kRestartIfAsked, kRestartAlways, kRestartIfNoHandler,
                                         kResumeIfNoHandler});
}

bool SystemCall::WaitsForTheOutside() const {
  return IsOldWait(number) ||
         IsAmong(number, {SYS_ppoll, SYS_pselect6, SYS_epoll_pwait, kEpollPwait2, kIoUringEnter,
                          SYS_accept, SYS_accept4, SYS_read, SYS_readv, SYS_recvfrom, SYS_recvmsg,
                          SYS_rt_sigsuspend, SYS_rt_sigtimedwait, SYS_wait4, SYS_waitid, SYS_semop,
                          SYS_semtimedop, SYS_msgrcv, SYS_mq_timedreceive});
}

bool SystemCall::CanBeInterrupted() const {
  if (number == SYS_recvfrom) return (arguments[3] & MSG_WAITALL) == 0;
  if (number == SYS_recvmsg) return (arguments[2] & MSG_WAITALL) == 0;
  if (number == kIoUringEnter) return static_cast<uint32_t>(arguments[1]) == 0;  // To submit.
  return WaitsForTheOutside() ||
         IsAmong(number, {SYS_futex, SYS_nanosleep, SYS_clock_nanosleep, SYS_restart_syscall});
}

// See signal(7). This covers more than the calls above, since a running thread may just enter one.
bool SystemCall::FailedForTheStop() const {
  return result == -EINTR &&
         (WaitsForTheOutside() ||
          IsAmong(number, {SYS_write, SYS_writev, SYS_sendto, SYS_sendmsg, SYS_sendmmsg,
                           SYS_recvmmsg, SYS_connect, SYS_sendfile, SYS_splice, SYS_preadv2,
                           SYS_pwritev2, SYS_io_getevents}));
}

bool SystemCall::WaitsForAThread() const {
  constexpr uint32_t kContendedLock = 2;
  if (number != SYS_futex) return number == SYS_restart_syscall;
  const int operation = static_cast<int>(arguments[1]) & FUTEX_CMD_MASK;
  return operation == FUTEX_WAIT_BITSET ||
         (operation == FUTEX_WAIT && static_cast<uint32_t>(arguments[2]) != kContendedLock);
}

bool SystemCall::SwapsSignalMask() const {
  return number == SYS_rt_sigsuspend || (number == SYS_ppoll && arguments[3] != 0) ||
         (number == SYS_pselect6 && arguments[5] != 0) ||
         (number == SYS_epoll_pwait && arguments[4] != 0);
}

bool SystemCall::ForgetsDeadline() const {
  return result == kResumeIfNoHandler ||
         IsAmong(number, {SYS_nanosleep, SYS_clock_nanosleep, SYS_rt_sigreturn});
}

SystemCall SystemCall::Repeated() const {
  SystemCall call = *this;
  if (result != kResumeIfNoHandler) return call;
  // A sleep has been told the time that remains, if it asked.
  if (number == SYS_nanosleep && arguments[1] != 0) call.arguments[0] = arguments[1];
  if (number == SYS_clock_nanosleep && arguments[3] != 0) call.arguments[2] = arguments[3];
  call.result = kRestartIfNoHandler;
  return call;
}

}  // namespace prof
