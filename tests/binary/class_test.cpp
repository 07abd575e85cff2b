// The class rewriter on classes made by hand. tests/e2e/trace_test.cpp has JVMs judge it.

#include <absl/strings/str_cat.h>

#include <random>

#include "binary/class_code.h"
#include "binary/class_probe.h"
#include "binary/class_rewriter.h"
#include "tests/support/catch.h"

namespace prof {
namespace {

using Op = JavaInstruction;
using Numbers = std::vector<uint32_t>;

// The sizes of a timer's calls, where its variable needs no `wide`.
constexpr int kEntry = 5;
constexpr int kExit = 11;
constexpr int kNop = 0, kPushZero = 3, kLoadFirstInt = 26, kNew = 187;

std::string Octets(std::initializer_list<int> values) {
  std::string bytes;
  for (const int value : values) bytes += U1(value);
  return bytes;
}

std::string Shorts(std::initializer_list<int> values) {
  std::string bytes;
  for (const int value : values) bytes += U2(value);
  return bytes;
}

// A class with one method.
struct MadeClass {
  std::string File() {
    std::vector<ClassAttribute> attributes;
    attributes.reserve(tables.size());
    for (const auto& [table, body] : tables)
      attributes.push_back({constants.Text(table), "", body});
    const std::string body =
        absl::StrCat(U2(4), U2(max_locals), U4(code.size()), code, U2(handlers.size() / 8),
                     handlers, WriteAttributes(attributes));
    const std::string rest =
        absl::StrCat(Shorts({0x21, constants.Class("Made"), constants.Class("java/lang/Object"), 0,
                             0, 1, name == "<init>" ? 0 : ClassMethod::kStatic,
                             constants.Text(name), constants.Text(descriptor)}),
                     WriteAttributes({{constants.Text("Code"), "", body}}), U2(0));
    return absl::StrCat(Shorts({0xcafe, 0xbabe, 0, 52, constants.next_index()}), constants.bytes(),
                        rest);
  }

  // Afterwards `result` is the method's new code.
  Status Rewrite(const MethodProbe& probe = {}) {
    const std::string before = File();
    const StatusOr<ClassFile> file = ClassFile::Parse(before);
    REQUIRE(file.ok());
    ClassRewriter rewriter(*file);
    Status status = rewriter.AddProbe(0, probe);
    rewritten = rewriter.Write();
    const StatusOr<ClassFile> after = ClassFile::Parse(rewritten);
    REQUIRE(after.ok());
    if (!status.ok()) {
      CHECK(after->methods()[0].code() == file->methods()[0].code());
      return status;
    }
    const StatusOr<MethodCode> parsed = MethodCode::Parse(*after, after->methods()[0]);
    REQUIRE(parsed.ok());
    result = *parsed;
    return status;
  }

  uint32_t OffsetOf(uint32_t index) const { return result.instructions.at(index).offset; }
  Numbers TargetsAt(int offset) const {
    Numbers offsets = result.instructions[result.IndexAt(offset).value()].targets;
    for (uint32_t& target : offsets) target = OffsetOf(target);
    return offsets;
  }
  std::vector<Numbers> Handlers() const {
    std::vector<Numbers> entries;
    entries.reserve(result.handlers.size());
    for (const MethodCode::Handler& handler : result.handlers)
      entries.push_back({OffsetOf(handler.begin), OffsetOf(handler.end), OffsetOf(handler.target)});
    return entries;
  }
  std::string Table(const std::string& table) const {
    for (const ClassAttribute& attribute : result.attributes) {
      if (attribute.name == table) return std::string(attribute.body);
    }
    return "none";
  }

  ConstantWriter constants{1};
  std::string name = "run";
  std::string descriptor = "(I)V";
  int max_locals = 1;
  std::string code;
  std::string handlers;
  std::map<std::string, std::string> tables;
  std::string rewritten;
  MethodCode result;
};

// if (x != 0) { nop; return; } nop; return; with a handler over all of it, and each kind of table.
struct BranchingClass : MadeClass {
  BranchingClass() {
    code =
        Octets({kLoadFirstInt, Op::kIfEq, 0, 5, kNop, Op::kReturn, kNop, Op::kReturn, Op::kAthrow});
    handlers = Shorts({0, 8, 8, 0, 6, 7, 8, 0});
    tables["StackMapTable"] = U2(2) + Octets({6, 64 + 1, 7}) + U2(throwable);
    tables["LineNumberTable"] = Shorts({3, 0, 10, 5, 11, 6, 12});
    tables["LocalVariableTable"] = Shorts({2, 0, 9, 1, 1, 0, 4, 2, 1, 1, 0});
    tables["RuntimeVisibleTypeAnnotations"] = Annotations(6, 1, 1, 6);
    tables["Unknown"] = U2(6);
  }

  static std::string Annotations(int start, int length, int handler, int cast) {
    const std::string plain = U1(0) + Shorts({1, 0});
    const std::string nested = Octets({1, 3, 0}) + Shorts({1, 1, 1}) + "[" + U2(2) + "e" +
                               Shorts({1, 1}) + "@" + Shorts({1, 0});
    return absl::StrCat(U2(3), U1(0x40), Shorts({1, start, length, 0}), nested, U1(0x42),
                        U2(handler), plain, U1(0x47), U2(cast), U1(0), plain);
  }

  const uint16_t throwable = constants.Class("java/lang/Throwable");
};

TEST_CASE_METHOD(BranchingClass, "A timer moves jumps, handlers and tables along with the code") {
  REQUIRE(Rewrite().ok());
  constexpr int kFirstReturn = kEntry + 5, kElse = kFirstReturn + kExit + 1;
  constexpr int kOwnHandler = kElse + 1 + kExit + 1, kEnd = kOwnHandler + 1;
  CHECK(result.max_locals == 3);
  CHECK(TargetsAt(kEntry + 1) == Numbers{kElse});
  CHECK(Handlers() == std::vector<Numbers>{{kEntry, kFirstReturn, kOwnHandler},
                                           {kElse - 1, kElse + 1, kOwnHandler},
                                           {kOwnHandler - 1, kOwnHandler, kOwnHandler},
                                           {kElse, kElse + 1, kOwnHandler},
                                           {kEntry, kFirstReturn, kEnd},
                                           {kElse, kElse + 1, kEnd},
                                           {kOwnHandler, kEnd, kEnd}});
  CHECK(Table("LineNumberTable") == Shorts({3, 0, 10, kFirstReturn, 11, kElse, 12}));
  CHECK(Table("LocalVariableTable") ==
        Shorts({2, 0, kEnd, 1, 1, 0, kEntry + 4, 2 + kExit, 1, 1, 0}));
  CHECK(Table("RuntimeVisibleTypeAnnotations") == Annotations(kElse, 1, 3, kElse));
  CHECK(Table("Unknown") == "none");
  // An int and the long; the same with an exception; and then only the long.
  const std::string frames = absl::StrCat(U2(3), U1(255), Shorts({kElse, 2}), Octets({1, 4}), U2(0),
                                          Octets({64 + kOwnHandler - kElse - 1, 7}), U2(throwable),
                                          U1(255), Shorts({0, 2}), Octets({0, 4}), U2(1), U1(7));
  CHECK(Table("StackMapTable").substr(0, frames.size()) == frames);
}

TEST_CASE_METHOD(BranchingClass, "A counter adds one call, and no variable or handler") {
  REQUIRE(Rewrite({.kind = ProbeKind::kCounter}).ok());
  CHECK(result.max_locals == 1);
  CHECK(result.instructions.size() == 9);
  CHECK(Handlers() == std::vector<Numbers>{{6, 14, 14}, {12, 13, 14}});
}

TEST_CASE_METHOD(MadeClass, "A switch is padded anew wherever it lands") {
  const int nops = GENERATE(0, 1, 2, 3);
  const bool is_table = GENERATE(false, true);
  code = std::string(nops, kNop) + U1(is_table ? Op::kTableSwitch : Op::kLookupSwitch) +
         std::string(3 - nops, 0);
  const int size = 4 - nops + (is_table ? 20 : 24);
  code += U4(size + 1) + (is_table ? U4(7) + U4(8) + U4(size) + U4(-nops)
                                   : U4(2) + U4(7) + U4(size) + U4(9) + U4(-nops));
  code += Octets({Op::kReturn, Op::kReturn});
  REQUIRE(Rewrite().ok());
  const uint32_t after = (kEntry + nops) / 4 * 4 + 4 + (is_table ? 20 : 24);
  CHECK(TargetsAt(kEntry + nops) == Numbers{after + kExit + 1, after, kEntry});
}

TEST_CASE_METHOD(MadeClass, "A jump that no longer reaches is widened, or the method is left") {
  const auto jump_over_return = [&](int opcode) {
    code = U1(opcode) + U2(INT16_MAX) + U1(Op::kReturn) + std::string(INT16_MAX - 4, kNop) +
           U1(Op::kReturn);
    return Rewrite();
  };
  REQUIRE(jump_over_return(Op::kGoto).ok());
  CHECK(result.instructions[2].opcode == Op::kGotoW);
  CHECK(TargetsAt(kEntry) == Numbers{kEntry + INT16_MAX + 2 + kExit});
  CHECK_THAT(jump_over_return(Op::kIfEq).message(), HasText("conditional jump"));
}

TEST_CASE_METHOD(MadeClass, "A method that would outgrow a limit stays as it is") {
  code = std::string(7990, kNop) + U1(Op::kReturn);
  CHECK_THAT(Rewrite({.most_bytes = 8000}).message(), HasText("too large for the JVM to compile"));
  max_locals = 300;
  REQUIRE(Rewrite().ok());
  CHECK(result.instructions[1].bytes == Octets({Op::kWide, Op::kLstore}) + U2(300));
  max_locals = UINT16_MAX - 1;
  CHECK_THAT(Rewrite().message(), HasText("frame is too large"));
  max_locals = 1;
  code.insert(0, UINT16_MAX - 8000, kNop);
  CHECK_THAT(Rewrite().message(), HasText("over 65535 bytes"));
  code = U1(Op::kReturn);
  for (int i = 0; constants.next_index() < UINT16_MAX - 4; ++i) constants.Integer(i);
  CHECK_THAT(Rewrite().message(), HasText("no room for more constants"));
}

TEST_CASE_METHOD(MadeClass, "A constructor has a handler on each side of super()") {
  name = "<init>";
  descriptor = "()V";
  max_locals = 2;
  const std::string construct =
      U1(Op::kInvokeSpecial) + U2(constants.Method("java/lang/Object", "<init>", "()V"));
  // The new object is constructed after `this`, which goes by way of another variable.
  code = absl::StrCat(Octets({Op::kAload0, Op::kAstore, 1, kNew}),
                      U2(constants.Class("java/lang/Object")), Octets({Op::kAload, 1}), construct,
                      construct, U1(Op::kReturn));
  REQUIRE(Rewrite().ok());
  constexpr int kEnd = kEntry + 15 + kExit;
  CHECK(Handlers() == std::vector<Numbers>{{kEntry, kEntry + 8, kEnd},
                                           {kEntry + 11, kEntry + 14, kEnd + kExit + 1}});

  code = Octets({Op::kAload0, kPushZero, Op::kIstore0}) + construct + U1(Op::kReturn);
  CHECK_THAT(Rewrite().message(), HasText("before super()"));
}

TEST_CASE_METHOD(BranchingClass, "A method does not get the same probe twice") {
  REQUIRE(Rewrite().ok());
  const StatusOr<ClassFile> file = ClassFile::Parse(rewritten);
  const auto changes = [&](const MethodProbe& probe) {
    ClassRewriter rewriter(*file);
    REQUIRE(rewriter.AddProbe(0, probe).ok());
    return rewriter.Write() != rewritten;
  };
  CHECK_FALSE(changes({}));
  CHECK(changes({.site = 2}));
  CHECK(changes({.kind = ProbeKind::kCounter}));
}

TEST_CASE_METHOD(BranchingClass, "A truncated class is refused, and a mutated one does no harm") {
  name = GENERATE("run", "<init>");
  std::mt19937 random(1);
  int probes = 0;
  for (const std::string& whole : {File(), ProbeClassFile()}) {
    for (size_t size = 0; size < whole.size(); ++size)
      REQUIRE_FALSE(ClassFile::Parse(whole.substr(0, size)).ok());
    for (int round = 0; round < 5000; ++round) {
      std::string bytes = whole;
      for (int i = 0; i <= round % 3; ++i)
        bytes[random() % bytes.size()] = static_cast<char>(random());
      const StatusOr<ClassFile> file = ClassFile::Parse(bytes);
      for (size_t index = 0; file.ok() && index < file->methods().size(); ++index) {
        ClassRewriter rewriter(*file);
        if (!rewriter.AddProbe(index, {}).ok()) continue;
        ++probes;
        const std::string changed = rewriter.Write();
        const StatusOr<ClassFile> after = ClassFile::Parse(changed);
        REQUIRE((after.ok() && MethodCode::Parse(*after, after->methods()[index]).ok()));
      }
    }
  }
  CHECK(probes > 1000);
}

}  // namespace
}  // namespace prof
