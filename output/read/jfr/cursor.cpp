#include "output/read/jfr/cursor.h"

#include "base/text.h"

namespace prof::jfr_in {
namespace {

// Each half of a surrogate pair is encoded by itself; ToValidUtf8 joins them.
void AppendUnit(std::string& text, uint16_t unit) {
  if (unit < 0x80) return text.push_back(static_cast<char>(unit));
  if (unit < 0x800) {
    text += static_cast<char>(0xc0 | unit >> 6);
  } else {
    text += static_cast<char>(0xe0 | unit >> 12);
    text += static_cast<char>(0x80 | (unit >> 6 & 0x3f));
  }
  text += static_cast<char>(0x80 | (unit & 0x3f));
}

}  // namespace

// Eight bytes at a time, since stacks, which are most of a file, are nothing but varints.
void Cursor::SkipVarints(size_t count) {
  Cursor in = *this;
  while (count > 0 && in.left() >= 8) {
    uint64_t ends = ~LoadWord(in.at_) & kHighBits;
    const uint64_t found = (ends >> 7) * (kHighBits >> 7) >> 56;
    if (found == 0) break;
    if (found > count) {
      for (; count > 1; --count) ends &= ends - 1;
      at_ = in.at_ + std::countr_zero(ends) / 8 + 1;
      return;
    }
    in.at_ += 8 - std::countl_zero(ends) / 8;
    count -= found;
  }
  for (; count > 0 && in.ok_; --count) in.Varint();
  *this = in;
}

void Cursor::SkipString() {
  switch (Tag()) {
    case StringTag::kNull:
    case StringTag::kEmpty:
      return;
    case StringTag::kPooled:
      return SkipVarints(1);
    case StringTag::kUtf16:
      return SkipVarints(Count());
    case StringTag::kUtf8:
    case StringTag::kLatin1:
      Take(Count());
      return;
  }
  Fail();
}

std::string Cursor::String(StringTag tag) {
  switch (tag) {
    case StringTag::kNull:
    case StringTag::kEmpty:
    case StringTag::kPooled:
      return {};
    case StringTag::kUtf8:
      return std::string(Take(Count()).substr(0, kMaxTextBytes));
    case StringTag::kUtf16:
    case StringTag::kLatin1: {
      std::string text;
      size_t count = Count();
      for (; count > 0 && text.size() + 3 <= kMaxTextBytes; --count) {
        AppendUnit(text, static_cast<uint16_t>(tag == StringTag::kUtf16 ? Varint() : Byte()));
      }
      if (tag == StringTag::kLatin1) {
        Take(count);
        return text;
      }
      SkipVarints(count);
      return ToValidUtf8(text);
    }
  }
  Fail();
  return {};
}

}  // namespace prof::jfr_in
