#include "stacks/hotspot/instruction_x86_64.h"

namespace prof {
namespace {

// What follows each opcode, sixteen to a row:
//   .  nothing      m  ModRM               b  one byte       w  two bytes
//   z  two or four bytes, by operand size  v  two, four or eight bytes
//   B  ModRM and b  Z  ModRM and z         q  eight bytes    x  not understood
//   t  ModRM, and for TEST an immediate of the operand's size
constexpr char kOneByteForms[] =
    "mmmmbzxxmmmmbzxx"
    "mmmmbzxxmmmmbzxx"
    "mmmmbzxxmmmmbzxx"
    "mmmmbzxxmmmmbzxx"
    "xxxxxxxxxxxxxxxx"
    "................"
    "xxxmxxxxzZbB...."
    "bbbbbbbbbbbbbbbb"
    "BZxBmmmmmmmmmmmm"
    "..........x....."
    "qqqq....bz......"
    "bbbbbbbbvvvvvvvv"
    "BBw.xxBZx.xx.bxx"
    "mmmmxxx.mmmmmmmm"
    "bbbbxxxxzzxbxxxx"
    "xxxx..tt......mm";
constexpr char kTwoByteForms[] =
    "mmmmx.xxxxx.xmxx"
    "mmmmmmmmmmmmmmmm"
    "xxxxxxxxmmmmmmmm"
    "x.xxxxxxxxxxxxxx"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "BBBBmmm.mmmmmmmm"
    "zzzzzzzzzzzzzzzz"
    "mmmmmmmmmmmmmmmm"
    "xx.mBmxxxxxmBmmm"
    "mmmmmmmmmmBmmmmm"
    "mmBmBBBm........"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmx";
static_assert(sizeof kOneByteForms == 257 && sizeof kTwoByteForms == 257);

constexpr int kMaxPrefixes = 5;
constexpr int kRexB = 1, kRexX = 2, kRexR = 4, kRexW = 8;

bool IsPrefix(uint8_t byte) noexcept {
  return byte == 0x66 || byte == 0x67 || byte == 0xf0 || byte == 0xf2 || byte == 0xf3 ||
         byte == 0x64 || byte == 0x65 || (byte & 0xe7) == 0x26;
}

class Decoder {
 public:
  explicit Decoder(const InstructionBytes& bytes) noexcept : bytes_(bytes) {}

  Instruction Decode() noexcept {
    while (at_ < kMaxPrefixes && IsPrefix(bytes_[at_])) narrow_ |= Next() == 0x66;
    if ((bytes_[at_] & 0xf0) == 0x40) rex_ = Next();
    result_.wide = (rex_ & kRexW) != 0;
    const char form = ReadOpcode();
    if (form == 'x') return {};
    if (form == 'm' || form == 'B' || form == 'Z' || form == 't') {
      ReadModRm();
    } else {
      result_.base = (result_.opcode & 7) | Extension(kRexB);
    }
    result_.immediate = ReadSigned(ImmediateSize(form));
    result_.length = at_;
    return result_;
  }

 private:
  uint8_t Next() noexcept { return bytes_[at_++]; }
  int Extension(int rex_bit) const noexcept { return (rex_ & rex_bit) != 0 ? 8 : 0; }

  int64_t ReadSigned(int size) noexcept {
    if (size == 0) return 0;
    uint64_t value = 0;
    for (int i = 0; i < size; ++i) value |= uint64_t{Next()} << (8 * i);
    const int spare = 64 - 8 * size;
    return static_cast<int64_t>(value << spare) >> spare;
  }

  char ReadOpcode() noexcept {
    const uint8_t first = Next();
    int map = 1;
    switch (first) {
      case 0x0f:
        if (bytes_[at_] != 0x38 && bytes_[at_] != 0x3a) {
          result_.opcode = Instruction::kTwoByte + bytes_[at_];
          return kTwoByteForms[Next()];
        }
        map = Next() == 0x38 ? 2 : 3;
        break;
      case 0xc5:  // Two-byte VEX.
        at_ += 1;
        break;
      case 0xc4:  // Three-byte VEX.
        map = bytes_[at_] & 31;
        at_ += 2;
        break;
      case 0x62:  // EVEX.
        map = bytes_[at_] & 7;
        at_ += 3;
        break;
      default:
        result_.opcode = first;
        return kOneByteForms[first];
    }
    result_.opcode = Instruction::kOther;
    const uint8_t opcode = Next();
    if (map == 1) return kTwoByteForms[opcode];
    if (map == 3) return 'B';
    return map == 2 || map == 5 || map == 6 ? 'm' : 'x';
  }

  void ReadModRm() noexcept {
    const uint8_t modrm = Next();
    const int mode = modrm >> 6;
    int base = modrm & 7;
    bool indexed = false;
    result_.reg = (modrm >> 3 & 7) | Extension(kRexR);
    result_.direct = mode == 3;
    if (!result_.direct && base == 4) {
      const uint8_t sib = Next();
      base = sib & 7;
      indexed = ((sib >> 3 & 7) | Extension(kRexX)) != 4;
    }
    const bool baseless = mode == 0 && base == 5;
    if (!baseless && !indexed) result_.base = base | Extension(kRexB);
    const int size = mode == 2 || baseless ? 4 : static_cast<int>(mode == 1);
    result_.displacement = static_cast<int32_t>(ReadSigned(size));
  }

  int ImmediateSize(char form) const noexcept {
    const int full = narrow_ && !result_.wide ? 2 : 4;
    switch (form) {
      case 'b':
      case 'B':
        return 1;
      case 'w':
        return 2;
      case 'z':
      case 'Z':
        return full;
      case 'v':
        return result_.wide ? 8 : full;
      case 'q':
        return 8;
      case 't':
        if ((result_.reg & 7) > 1) return 0;
        return result_.opcode == 0xf6 ? 1 : full;
      default:
        return 0;
    }
  }

  const InstructionBytes& bytes_;
  Instruction result_;
  int at_ = 0;
  uint8_t rex_ = 0;
  bool narrow_ = false;
};

}  // namespace

Instruction DecodeInstruction(const InstructionBytes& bytes) noexcept {
  return Decoder(bytes).Decode();
}

}  // namespace prof
