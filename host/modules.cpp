#include "host/modules.h"

#include <absl/strings/escaping.h>
#include <dlfcn.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <climits>
#include <cstring>
#include <deque>
#include <mutex>

#include "base/mapped_array.h"
#include "base/safe_memory.h"
#include "binary/debug_frame.h"
#include "binary/loaded_image.h"
#include "host/loader.h"

namespace prof {
namespace {

constexpr uint32_t kDigestTagBit = 1U << 31;

// The bytes that tell a library from another that is later loaded in its place: its build id, or
// else the loader's copy of its path.
AddressRange IdentityOf(const LoadedImage& image, const char* loader_path) noexcept {
  if (image.build_id.end != 0) return image.build_id;
  const auto begin = reinterpret_cast<uintptr_t>(loader_path);
  uintptr_t end = begin;
  while (end - begin < PATH_MAX && SafeLoad<uint8_t>(end) != 0) ++end;
  return {begin, end};
}

// Digests what is in memory now. The sizes in the unwind header are part of it, to tell apart two
// versions of a library that has no build id.
uint64_t Digest(AddressRange identity, uintptr_t eh_frame_hdr) noexcept {
  uint64_t digest = eh_frame_hdr;
  const auto mix = [&digest](uint64_t value) {
    digest = (digest ^ value) * 0x9e3779b97f4a7c15;
    digest ^= digest >> 32;
  };
  uintptr_t at = identity.begin;
  for (; at + 8 <= identity.end; at += 8) mix(SafeLoad<uint64_t>(at));
  for (; at < identity.end; ++at) mix(SafeLoad<uint8_t>(at));
  if (eh_frame_hdr != 0) mix(SafeLoad<uint64_t>(eh_frame_hdr + 4));
  return digest;
}

uint32_t DigestTag(uint64_t digest) noexcept {
  return static_cast<uint32_t>(digest) | kDigestTagBit;
}

// One module, as handlers see it.
struct Entry {
  AddressRange code;
  uintptr_t eh_frame_hdr;
  AddressRange identity;
  uint64_t digest;
  uint32_t id;
  bool permanent;  // It cannot be unloaded, so its digest needs no checking.
};

// Entries in order of address. The writer fills the table that is not current and then switches;
// a reader that was overtaken sees that the version has changed, and tries again.
class Snapshot {
 public:
  void Publish(std::vector<Entry> entries) {
    entries.resize(std::min(entries.size(), Modules::kMaxLoaded));
    std::sort(entries.begin(), entries.end(),
              [](const Entry& a, const Entry& b) { return a.code.begin < b.code.begin; });
    const uint64_t version = version_.load() + 1;
    for (size_t i = 0; i < entries.size(); ++i) {
      Words words;
      memcpy(words.data(), &entries[i], sizeof(Entry));
      for (size_t w = 0; w < kWords; ++w) {
        At(version, i)[w].store(words[w], std::memory_order_release);
      }
    }
    sizes_[version & 1] = entries.size();
    version_ = version;
  }

  std::optional<Entry> Find(uintptr_t pc) const noexcept {
    for (int attempt = 0; attempt < 4; ++attempt) {
      const uint64_t version = version_.load();
      size_t low = 0;
      for (size_t high = sizes_[version & 1].load(); low < high;) {
        const size_t middle = (low + high) / 2;
        if (At(version, middle)[0].load() <= pc) {
          low = middle + 1;
        } else {
          high = middle;
        }
      }
      Words words{};
      for (size_t w = 0; low > 0 && w < kWords; ++w) words[w] = At(version, low - 1)[w].load();
      if (version_.load() != version) continue;
      Entry entry;
      memcpy(static_cast<void*>(&entry), words.data(), sizeof entry);
      if (entry.code.Contains(pc)) return entry;
      break;
    }
    return std::nullopt;
  }

 private:
  static_assert(offsetof(Entry, code) == 0, "Find() searches by the first word");
  static constexpr size_t kWords = sizeof(Entry) / sizeof(uint64_t);
  using Words = std::array<uint64_t, kWords>;
  using Slot = std::array<std::atomic<uint64_t>, kWords>;

  // The two tables are interleaved, so that a small process touches one page.
  Slot& At(uint64_t version, size_t index) const noexcept {
    return slots_[index * 2 + (version & 1)];
  }

  MappedArray<Slot> slots_{2 * Modules::kMaxLoaded};
  std::array<std::atomic<size_t>, 2> sizes_{};
  std::atomic<uint64_t> version_{0};
};

// glibc's struct dl_find_object, which older headers lack.
struct FoundObject {
  uint64_t flags;
  uintptr_t map_start;
  uintptr_t map_end;
  uintptr_t link_map;
  uintptr_t eh_frame_hdr;
  std::array<uint64_t, 7> reserved;
};
using FindObjectFunction = int (*)(uintptr_t pc, FoundObject* result);

FindObjectFunction LookUpFindObject() {
  void* function = dlsym(RTLD_DEFAULT, "_dl_find_object");
  if (function == nullptr) dlerror();  // Or the host's next dlerror() would report our failure.
  return reinterpret_cast<FindObjectFunction>(function);
}

struct SeenObject {
  Entry entry;
  uintptr_t bias;
  absl::string_view path;
  absl::string_view build_id;
};

// A copy of the loader's list, made without allocating while the loader is locked.
class ObjectList {
 public:
  ObjectList() {
    for (size_t capacity = 32; !TryCopy(capacity);) capacity *= 4;
  }
  const std::vector<SeenObject>& objects() const { return objects_; }

 private:
  bool TryCopy(size_t capacity) {
    objects_.clear();
    text_.clear();
    objects_.reserve(capacity);
    text_.reserve(capacity * 128);
    bool fits = true;
    ForEachLoadedObject([&](const dl_phdr_info& info) { return fits = Add(info); });
    return fits;
  }

  bool Add(const dl_phdr_info& info) {
    const LoadedImage image = LoadedImage::FromProgramHeaders(
        info.dlpi_addr, reinterpret_cast<uintptr_t>(info.dlpi_phdr), info.dlpi_phnum);
    const char* name = info.dlpi_name != nullptr ? info.dlpi_name : "";
    const absl::string_view path = name;
    const absl::string_view build_id(reinterpret_cast<const char*>(image.build_id.begin),
                                     image.build_id.end - image.build_id.begin);
    if (objects_.size() == objects_.capacity() ||
        text_.size() + path.size() + build_id.size() > text_.capacity()) {
      return false;
    }
    const AddressRange identity = IdentityOf(image, name);
    const bool is_libc = image.code.Contains(reinterpret_cast<uintptr_t>(&getauxval));
    const Entry entry{.code = image.code,
                      .eh_frame_hdr = image.eh_frame_hdr,
                      .identity = identity,
                      .digest = Digest(identity, image.eh_frame_hdr),
                      .permanent = objects_.empty() || is_libc};
    objects_.push_back({entry, info.dlpi_addr, Keep(path), Keep(build_id)});
    return true;
  }

  absl::string_view Keep(absl::string_view text) {
    text_.insert(text_.end(), text.begin(), text.end());
    return {text_.data() + text_.size() - text.size(), text.size()};
  }

  std::vector<SeenObject> objects_;
  std::vector<char> text_;
};

// Absolute where possible, since the host may change its directory before the file is read.
std::string PathOf(const SeenObject& object, bool is_program) {
  std::array<char, PATH_MAX> buffer;
  std::string path(object.path);
  if (is_program) {
    // A program that was run as an argument of the loader is not /proc/self/exe.
    const bool run_directly = getauxval(AT_BASE) != 0;
    const ssize_t size = run_directly ? readlink("/proc/self/exe", buffer.data(), PATH_MAX) : 0;
    path = size > 0 ? std::string(buffer.data(), size) : program_invocation_name;
  }
  const size_t slash = path.find('/');
  if (slash != 0 && slash != std::string::npos && getcwd(buffer.data(), PATH_MAX) != nullptr) {
    path.insert(0, std::string(buffer.data()) + '/');
  }
  return path;
}

struct KnownModule {
  std::shared_ptr<const Module> module;
  uint64_t digest;
  std::string loader_path;
};

}  // namespace

struct Modules::State {
  // Takes `object` out of `loaded`, or makes a new module for it.
  KnownModule Claim(const SeenObject& object, bool is_program) {
    for (KnownModule& known : loaded) {
      if (known.digest == object.entry.digest && known.module != nullptr &&
          known.module->bias == object.bias && known.loader_path == object.path) {
        return std::move(known);
      }
    }
    return {std::make_shared<Module>(Module{.id = ++last_id,
                                            .bias = object.bias,
                                            .code = object.entry.code,
                                            .path = PathOf(object, is_program),
                                            .build_id = absl::BytesToHexString(object.build_id),
                                            .is_program = is_program}),
            object.entry.digest, std::string(object.path)};
  }

  // Asks glibc, which takes no lock for this.
  std::optional<ModuleCode> FindNewCode(uintptr_t pc) const noexcept {
    FoundObject found;
    if (find_object == nullptr || find_object(pc, &found) != 0) return std::nullopt;
    const uintptr_t bias = SafeLoad(found.link_map + offsetof(link_map, l_addr));
    const uintptr_t path = SafeLoad(found.link_map + offsetof(link_map, l_name));
    const LoadedImage image = LoadedImage::FromElfHeader(bias, found.map_start);
    if (!image.code.Contains(pc)) return std::nullopt;
    const AddressRange identity = IdentityOf(image, reinterpret_cast<const char*>(path));
    return ModuleCode{image.code, image.eh_frame_hdr, 0,
                      DigestTag(Digest(identity, image.eh_frame_hdr))};
  }

  const FindObjectFunction find_object = LookUpFindObject();
  Snapshot snapshot;
  struct Rules {
    uint32_t module_id = 0;
    std::unique_ptr<const DebugFrame> table;
  };
  std::array<Rules, 64> rules;  // Constant below `rules_count`.
  std::atomic<size_t> rules_count{0};

  std::mutex mutex;  // Guards the rest, and publishing.
  std::optional<uint64_t> generation;
  uint32_t last_id = 0;
  std::vector<KnownModule> loaded;
  std::deque<KnownModule> unloaded;  // The latest first.
};

Modules::Modules() : state_(std::make_unique<State>()) {}
Modules::~Modules() = default;

bool Modules::Refresh() {
  State& state = *state_;
  const std::lock_guard lock(state.mutex);
  // Read before the list, so that a change in between is seen next time.
  const uint64_t generation = LoaderGeneration();
  if (state.generation == generation) return false;

  const ObjectList list;
  std::vector<KnownModule> loaded;
  std::vector<Entry> entries;
  for (const SeenObject& object : list.objects()) {
    if (object.entry.code.end == 0) continue;
    loaded.push_back(state.Claim(object, &object == &list.objects().front()));
    entries.push_back(object.entry);
    entries.back().id = loaded.back().module->id;
  }
  for (KnownModule& left : state.loaded) {
    if (left.module != nullptr) state.unloaded.push_front(std::move(left));
  }
  state.unloaded.resize(std::min(state.unloaded.size(), kMaxUnloaded));
  state.loaded = std::move(loaded);
  state.snapshot.Publish(std::move(entries));
  state.generation = generation;
  return true;
}

std::optional<ModuleCode> Modules::FindCode(uintptr_t pc) const noexcept {
  const std::optional<Entry> entry = state_->snapshot.Find(pc);
  if (entry &&
      (entry->permanent || Digest(entry->identity, entry->eh_frame_hdr) == entry->digest)) {
    return ModuleCode{entry->code, entry->eh_frame_hdr, entry->id, entry->id};
  }
  return state_->FindNewCode(pc);
}

std::shared_ptr<const Module> Modules::Identify(uintptr_t pc, uint32_t tag) const {
  const auto matches = [&](const KnownModule& known) {
    return known.module->code.Contains(pc) &&
           (tag == 0 || tag == known.module->id || tag == DigestTag(known.digest));
  };
  const std::lock_guard lock(state_->mutex);
  for (const KnownModule& known : state_->loaded) {
    if (matches(known)) return known.module;
  }
  if (tag == 0) return nullptr;
  for (const KnownModule& known : state_->unloaded) {
    if (matches(known)) return known.module;
  }
  return nullptr;
}

void Modules::AddRules(uint32_t module_id, std::unique_ptr<const DebugFrame> rules) {
  constexpr size_t kMaxBytes = 64 << 20;
  const std::lock_guard lock(state_->mutex);
  const size_t count = state_->rules_count.load();
  size_t bytes = rules->bytes();
  for (size_t i = 0; i < count; ++i) bytes += state_->rules[i].table->bytes();
  if (count == state_->rules.size() || bytes > kMaxBytes || RulesOf(module_id) != nullptr) return;
  state_->rules[count] = {module_id, std::move(rules)};
  state_->rules_count.store(count + 1);
}

const DebugFrame* Modules::RulesOf(uint32_t module_id) const noexcept {
  for (size_t i = state_->rules_count.load(); i-- > 0;) {
    if (state_->rules[i].module_id == module_id) return state_->rules[i].table.get();
  }
  return nullptr;
}

std::vector<std::shared_ptr<const Module>> Modules::Loaded() const {
  const std::lock_guard lock(state_->mutex);
  std::vector<std::shared_ptr<const Module>> modules;
  modules.reserve(state_->loaded.size());
  for (const KnownModule& known : state_->loaded) modules.push_back(known.module);
  return modules;
}

}  // namespace prof
