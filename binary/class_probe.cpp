#include "binary/class_probe.h"

#include <absl/strings/str_cat.h>

#include <initializer_list>

#include "binary/class_code.h"

namespace prof {
namespace {

constexpr uint16_t kPublicStatic = 0x9;
constexpr uint16_t kPrivateStatic = 0xa;

std::string Assemble(std::initializer_list<int> bytes) {
  std::string code;
  for (const int byte : bytes) code += U1(byte);
  return code;
}

std::string DeclareProbeMethod(ConstantWriter& constants, uint16_t access,
                               const ProbeMethod& method, const std::string& code = "") {
  std::vector<ClassAttribute> attributes;
  if (!code.empty()) attributes.push_back({.name_index = constants.Text("Code"), .body = code});
  return absl::StrCat(U2(code.empty() ? access | ClassMethod::kNative : access),
                      U2(constants.Text(method.name)), U2(constants.Text(method.descriptor)),
                      WriteAttributes(attributes));
}

std::string CallNanoTime(ConstantWriter& constants) {
  return U1(JavaInstruction::kInvokeStatic) +
         U2(constants.Method("java/lang/System", "nanoTime", "()J"));
}

std::string CodeOfEnter(ConstantWriter& constants) {
  const std::string code = CallNanoTime(constants) + U1(JavaInstruction::kLreturn);
  return absl::StrCat(U2(/* max_stack */ 2), U2(/* max_locals */ 0), U4(code.size()), code, U2(0),
                      U2(0));
}

// Short enough for the compilers to inline anywhere.
std::string CodeOfExit(ConstantWriter& constants) {
  using enum JavaInstruction::Opcode;
  enum Local : uint8_t { kThreshold = 2, kSite = 4, kEnd = 5, kLocalCount = 7 };
  const std::string record =
      Assemble({kLload0, kLload, kEnd, kIload, kSite, kInvokeStatic}) +
      U2(constants.Method(kProbeClass, kProbeRecord.name, kProbeRecord.descriptor));
  const std::string test =
      CallNanoTime(constants) +
      Assemble({kLstore, kEnd, kLload, kEnd, kLload0, kLsub, kLload, kThreshold, kLcmp, kIfLt}) +
      U2(3 + record.size());
  const std::string code = test + record + Assemble({kReturn, kPop, kReturn});

  const size_t done = test.size() + record.size();
  const uint16_t overflow = constants.Class("java/lang/StackOverflowError");
  // The variables of the entry at `done`, and the same with the error just after it.
  const std::string frames = absl::StrCat(U2(2), U1(done), Assemble({64, 7}), U2(overflow));
  return absl::StrCat(
      U2(/* max_stack */ 5), U2(kLocalCount), U4(code.size()), code, U2(1), U2(test.size()),
      U2(done), U2(done + 1), U2(overflow),
      WriteAttributes({{.name_index = constants.Text("StackMapTable"), .body = frames}}));
}

}  // namespace

std::string ProbeClassFile() {
  constexpr uint16_t kJava8 = 52;
  constexpr uint16_t kPublicFinal = 0x31;
  ConstantWriter constants(1);
  const std::string body = absl::StrCat(
      U2(kPublicFinal), U2(constants.Class(kProbeClass)), U2(constants.Class("java/lang/Object")),
      U2(/* interfaces */ 0), U2(/* fields */ 0), U2(/* methods */ 4),
      DeclareProbeMethod(constants, kPublicStatic, kProbeEnter, CodeOfEnter(constants)),
      DeclareProbeMethod(constants, kPublicStatic, kProbeExit, CodeOfExit(constants)),
      DeclareProbeMethod(constants, kPrivateStatic, kProbeRecord),
      DeclareProbeMethod(constants, kPublicStatic, kProbeCount), U2(/* attributes */ 0));
  return absl::StrCat(U4(0xcafebabe), U2(0), U2(kJava8), U2(constants.next_index()),
                      constants.bytes(), body);
}

}  // namespace prof
