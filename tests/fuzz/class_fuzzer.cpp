// Fuzzes the rewriter of Java classes, whose output must be a class that it can read again.

#include <cstdint>
#include <cstdlib>
#include <string>

#include "binary/class_code.h"
#include "binary/class_rewriter.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace prof;
  const StatusOr<ClassFile> file = ClassFile::Parse({reinterpret_cast<const char*>(data), size});
  for (size_t index = 0; file.ok() && index < file->methods().size(); ++index) {
    file->AnnotationsOf(file->methods()[index]);
    for (const ProbeKind kind : {ProbeKind::kTimer, ProbeKind::kCounter}) {
      ClassRewriter rewriter(*file);
      if (!rewriter.AddProbe(index, {kind}).ok()) continue;
      const std::string bytes = rewriter.Write();
      const StatusOr<ClassFile> after = ClassFile::Parse(bytes);
      if (!after.ok() || !MethodCode::Parse(*after, after->methods()[index]).ok()) std::abort();
    }
  }
  return 0;
}
