// Puts calls of the class in binary/class_probe.h into the methods of a Java class file.
// Context: allocates; never in a signal handler. Needs no JVM, and takes any bytes.
//
// A timer keeps its start in a new local variable. It calls exit() before each return, and in a
// handler that catches what the method's own do not, and throws it again. No handler covers a
// probe.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "base/status.h"
#include "binary/class_file.h"

namespace prof {

enum class ProbeKind : uint8_t { kTimer, kCounter };

struct MethodProbe {
  ProbeKind kind = ProbeKind::kTimer;
  int32_t site = 0;  // Comes back to the probe's native method.
  int64_t threshold_ns = 0;
  uint32_t most_bytes = UINT16_MAX;  // Of bytecode, with the probe.
};

class ClassRewriter {
 public:
  explicit ClassRewriter(const ClassFile& file) : file_(file), constants_(file.constant_count()) {}

  // For the method at that index. After a failure it stays as it was. So does one that has the
  // same probe already, as when the JVM or another agent hands our own code back to us.
  Status AddProbe(size_t method, const MethodProbe& probe);

  std::string Write() const { return file_.Write(constants_, codes_); }

 private:
  const ClassFile& file_;
  ConstantWriter constants_;
  std::map<size_t, std::string> codes_;
};

}  // namespace prof
