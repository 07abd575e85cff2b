#include "output/jfr/metadata_tree.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>

#include <algorithm>

#include "base/hash_map.h"
#include "output/jfr/metadata.h"
#include "output/read/jfr/cursor.h"

namespace prof::jfr {
namespace {

constexpr int kMostElementNesting = 12;

void VisitElements(MetadataTree::Element& element,
                   absl::FunctionRef<void(MetadataTree::Element&)> visit) {
  visit(element);
  for (MetadataTree::Element& child : element.children) VisitElements(child, visit);
}

}  // namespace

// Every name and value is an index into a table of strings.
class MetadataTree::Reader {
 public:
  Reader(absl::string_view event, std::deque<std::string>& strings)
      : in_(event), strings_(strings) {
    in_.SkipVarints(3);  // The time, the duration and the id.
    for (size_t count = in_.Count(); count > 0 && in_.ok(); --count)
      strings.push_back(in_.String(in_.Tag()));
  }

  Element Next(int depth) {
    if (depth > kMostElementNesting) in_.Fail();
    Element element{NextString()};
    for (size_t count = in_.Count(); count > 0 && in_.ok(); --count) {
      const absl::string_view key = NextString();
      element.attributes.emplace_back(key, NextString());
    }
    for (size_t count = in_.Count(); count > 0 && in_.ok(); --count)
      element.children.push_back(Next(depth + 1));
    return element;
  }

 private:
  absl::string_view NextString() {
    const uint64_t index = in_.Varint();
    return index < strings_.size() ? absl::string_view(strings_[index]) : absl::string_view();
  }

  jfr_in::Cursor in_;
  const std::deque<std::string>& strings_;
};

class MetadataTree::Writer {
 public:
  void Add(const Element& element) {
    tree_.Put(IndexOf(element.name), element.attributes.size());
    for (const auto& [key, value] : element.attributes) {
      tree_.Put(IndexOf(key));
      tree_.Put(IndexOf(value));
    }
    tree_.Put(element.children.size());
    for (const Element& child : element.children) Add(child);
  }

  void PutTo(Encoder& out) const {
    out.Put(indexes_.size());
    out.PutRaw(table_.bytes());
    out.PutRaw(tree_.bytes());
  }

 private:
  size_t IndexOf(absl::string_view text) {
    const auto [known, is_new] = indexes_.try_emplace(text, indexes_.size());
    if (is_new) table_.Put(text);
    return known->second;
  }

  HashMap<absl::string_view, size_t> indexes_;
  Encoder table_;
  Encoder tree_;
};

absl::string_view MetadataTree::Element::operator[](absl::string_view key) const {
  for (const auto& attribute : attributes) {
    if (attribute.first == key) return attribute.second;
  }
  return {};
}

MetadataTree::MetadataTree(absl::string_view event) : root_(Reader(event, strings_).Next(0)) {}

std::vector<MetadataTree::Element>& MetadataTree::classes() {
  const auto found = std::ranges::find(root_.children, "metadata", &Element::name);
  return (found != root_.children.end() ? *found : root_).children;
}

void MetadataTree::Renumber(absl::FunctionRef<std::optional<uint64_t>(uint64_t)> change) {
  HashMap<uint64_t, absl::string_view> spelled;
  VisitElements(root_, [&](Element& element) {
    for (auto& [key, value] : element.attributes) {
      uint64_t id = 0;
      if (key != (element.name == "class" ? "id" : "class") || !absl::SimpleAtoi(value, &id))
        continue;
      const std::optional<uint64_t> changed = change(id);
      if (!changed) continue;
      absl::string_view& text = spelled[*changed];
      if (text.empty()) text = strings_.emplace_back(absl::StrCat(*changed));
      value = text;
    }
  });
}

void MetadataTree::Adopt(MetadataTree& other) {
  HashMap<absl::string_view, absl::string_view> own_ids;  // By name.
  for (const Element& type : classes()) own_ids[type["name"]] = type["id"];
  HashMap<uint64_t, uint64_t> replaced;
  std::erase_if(other.classes(), [&](const Element& type) {
    const auto own = own_ids.find(type["name"]);
    uint64_t id = 0;
    return own != own_ids.end() && absl::SimpleAtoi(type["id"], &id) &&
           absl::SimpleAtoi(own->second, &replaced[id]);
  });
  other.Renumber([&](uint64_t id) {
    const auto found = replaced.find(id);
    return found == replaced.end() ? std::nullopt : std::optional(found->second);
  });
  for (Element& type : std::exchange(other.classes(), {})) classes().push_back(std::move(type));
}

void MetadataTree::PutEvent(Encoder& out, uint64_t ticks, uint64_t id) const {
  Writer writer;
  writer.Add(root_);
  const size_t start = out.size();
  out.Put(Type::kMetadata, ticks, /*duration=*/0, id);
  writer.PutTo(out);
  out.CloseEvent(start);
}

}  // namespace prof::jfr
