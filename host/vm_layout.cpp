#include "host/vm_layout.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>
#include <initializer_list>

#include "host/vm_tables.h"

namespace prof {
namespace {

// The tables say nothing of frame layouts and encodings, so each release has to be tried.
#ifdef __x86_64__
constexpr std::array kTestedVersions = {8, 11, 17, 21, 25};
#else
constexpr std::array kTestedVersions = {11, 17, 21, 25};
#endif
constexpr int kOldestVersion = 8;

// Looks up what must exist, and remembers the first thing that does not.
class Required {
 public:
  explicit Required(const VmTables& tables) : tables_(tables) {}

  // Of the first of `fields` that exists.
  int Offset(std::initializer_list<const char*> fields) {
    for (const char* field : fields) {
      if (const int offset = tables_.Offset(field); offset >= 0) return offset;
    }
    return Miss(*fields.begin());
  }
  int Offset(const char* field) { return Offset({field}); }
  int Size(const char* type) {
    const int size = tables_.SizeOfType(type);
    return size > 0 ? size : Miss(type);
  }
  uintptr_t Address(const char* field) {
    const uintptr_t address = tables_.Address(field);
    if (address == 0) Miss(field);
    return address;
  }
  VmLayout::Position Position(const char* pointer, std::initializer_list<const char*> offsets) {
    const int field = tables_.Offset(pointer);
    return {field >= 0 ? field : Offset(offsets), field >= 0};
  }

  const char* missing() const { return missing_; }

 private:
  int Miss(const char* name) {
    if (missing_ == nullptr) missing_ = name;
    return -1;
  }

  const VmTables& tables_;
  const char* missing_ = nullptr;
};

int JavaVersion(const VmTables& tables) {
  // JDK 8 gives HotSpot's own version, 25, and is the last with a single code heap.
  if (tables.Address("CodeCache::_heap") != 0) return 8;
  const uintptr_t major = tables.Address("Abstract_VM_Version::_vm_major_version");
  return major == 0 ? 0 : *reinterpret_cast<const int*>(major);
}

void ReadThreads(const VmTables& tables, Required& need, VmLayout& vm) {
  vm.thread = {
      .anchor = need.Offset("JavaThread::_anchor"),
      .stack_base = need.Offset({"JavaThread::_stack_base", "Thread::_stack_base"}),
      .stack_size = need.Offset({"JavaThread::_stack_size", "Thread::_stack_size"}),
      .deoptimization = need.Offset("JavaThread::_vframe_array_head"),
      .object = tables.Offset("JavaThread::_threadObj"),
      .virtual_object = tables.Offset("JavaThread::_vthread"),
  };
  vm.anchor = {
      .sp = need.Offset("JavaFrameAnchor::_last_Java_sp"),
      .pc = need.Offset("JavaFrameAnchor::_last_Java_pc"),
      .fp = need.Offset("JavaFrameAnchor::_last_Java_fp"),
      .in_call_wrapper = need.Offset("JavaCallWrapper::_anchor"),
  };
  vm.deoptimization = {
      .original = need.Offset("vframeArray::_original"),
      .caller = need.Offset("vframeArray::_caller"),
  };
}

void ReadCodeCache(const VmTables& tables, Required& need, VmLayout& vm) {
  const uintptr_t only_heap = tables.Address("CodeCache::_heap");
  vm.code_heap = {
      .only_heap = only_heap,
      .heap_list = only_heap != 0 ? 0 : need.Address("CodeCache::_heaps"),
      .list_data = need.Offset("GrowableArray<int>::_data"),
      .memory = need.Offset("CodeHeap::_memory"),
      .segment_map = need.Offset("CodeHeap::_segmap"),
      .segment_shift = need.Offset("CodeHeap::_log2_segment_size"),
      .low = need.Offset("VirtualSpace::_low"),
      .high = need.Offset("VirtualSpace::_high"),
      .limit = need.Offset("VirtualSpace::_high_boundary"),
      .block_used = need.Offset("HeapBlock::Header::_used"),
      .block_size = need.Size("HeapBlock"),
  };
  vm.interpreter = {
      .queue = need.Address("AbstractInterpreter::_code"),
      .buffer = need.Offset("StubQueue::_stub_buffer"),
      .length = need.Offset("StubQueue::_buffer_limit"),
      .used = need.Offset("StubQueue::_queue_end"),
      .codelet_size = need.Offset("InterpreterCodelet::_size"),
      .codelet_description = need.Offset("InterpreterCodelet::_description"),
  };
  vm.call_stub_return = need.Address("StubRoutines::_call_stub_return_address");
  vm.blob = {
      .name = need.Offset("CodeBlob::_name"),
      .size = need.Offset("CodeBlob::_size"),
      .kind = tables.Offset("CodeBlob::_kind"),
      .frame_words = need.Offset("CodeBlob::_frame_size"),
      .frame_complete = need.Offset("CodeBlob::_frame_complete_offset"),
      .frame_complete_size = tables.SizeOfField("CodeBlob::_frame_complete_offset"),
      .code = need.Position("CodeBlob::_code_begin", {"CodeBlob::_code_offset"}),
      // JDK 21 has the field, after two others, but does not list it.
      .upcall_frame_data = vm.java_version == 21 ? need.Size("RuntimeBlob") + 16
                                                 : tables.Offset("UpcallStub::_frame_data_offset"),
  };
}

void ReadCompiledMethods(const VmTables& tables, Required& need, VmLayout& vm) {
  auto& nmethod = vm.nmethod;
  nmethod.size = need.Size("nmethod");
  nmethod.method = need.Offset({"nmethod::_method", "CompiledMethod::_method"});
  nmethod.compile_id = need.Offset("nmethod::_compile_id");
  nmethod.level = need.Offset("nmethod::_comp_level");
  nmethod.original_pc = need.Offset("nmethod::_orig_pc_offset");
  nmethod.stubs = need.Offset("nmethod::_stub_offset");
  nmethod.verified_entry = tables.Offset("nmethod::_verified_entry_point");
  nmethod.verified_entry_offset =
      nmethod.verified_entry >= 0 ? -1 : need.Offset("nmethod::_verified_entry_offset");
  nmethod.deopt_handler =
      need.Position("CompiledMethod::_deopt_handler_begin",
                    {"nmethod::_deopt_handler_offset", "nmethod::_deoptimize_offset"});
  nmethod.deopt_method_handle_handler =
      need.Position("CompiledMethod::_deopt_mh_handler_begin",
                    {"nmethod::_deopt_mh_handler_offset", "nmethod::_deoptimize_mh_offset"});
  nmethod.immutable_data = tables.Offset("nmethod::_immutable_data");
  nmethod.pc_descs = need.Offset("nmethod::_scopes_pcs_offset");
  nmethod.pc_descs_end = need.Offset(nmethod.immutable_data >= 0 ? "nmethod::_scopes_data_offset"
                                                                 : "nmethod::_dependencies_offset");
  nmethod.scopes =
      need.Position("CompiledMethod::_scopes_data_begin", {"nmethod::_scopes_data_offset"});
  nmethod.mutable_data = tables.Offset("CodeBlob::_mutable_data");
  const bool in_blob = nmethod.mutable_data < 0;
  nmethod.metadata = in_blob ? need.Offset("nmethod::_metadata_offset") : -1;
  nmethod.relocation_size = in_blob ? -1 : need.Offset("CodeBlob::_relocation_size");
  vm.pc_desc = {
      .size = need.Size("PcDesc"),
      .pc = need.Offset("PcDesc::_pc_offset"),
      .scope = need.Offset("PcDesc::_scope_decode_offset"),
  };
}

void ReadMetadata(const VmTables& tables, Required& need, VmLayout& vm) {
  vm.method = {
      .const_method = need.Offset("Method::_constMethod"),
      .access_flags = need.Offset("Method::_access_flags"),
  };
  vm.const_method = {
      .size = need.Size("ConstMethod"),
      .pool = need.Offset("ConstMethod::_constants"),
      .flags = need.Offset({"ConstMethod::_flags", "ConstMethod::_flags._flags"}),
      .code_size = need.Offset("ConstMethod::_code_size"),
      .name_index = need.Offset("ConstMethod::_name_index"),
      .signature_index = need.Offset("ConstMethod::_signature_index"),
  };
  vm.pool = {
      .size = need.Size("ConstantPool"),
      .holder = need.Offset("ConstantPool::_pool_holder"),
  };
  vm.klass = {
      .name = need.Offset("Klass::_name"),
      .loader = need.Offset({"Klass::_class_loader_data", "InstanceKlass::_class_loader_data"}),
      .next = tables.Offset("Klass::_next_link"),
  };
  vm.loader = {
      .first = need.Address("ClassLoaderDataGraph::_head"),
      .next = need.Offset("ClassLoaderData::_next"),
      .classes = tables.Offset("ClassLoaderData::_klasses"),
  };
  vm.symbol = {
      .length = need.Offset("Symbol::_length"),
      .body = need.Offset({"Symbol::_body", "Symbol::_body[0]"}),
  };
}

void ReadExtras(const VmTables& tables, VmLayout& vm) {
  const auto class_encoding = [&](absl::string_view part) {
    return std::max({tables.Address(absl::StrCat("Universe::_narrow_klass.", part)),
                     tables.Address(absl::StrCat("CompressedKlassPointers::_narrow_klass.", part)),
                     tables.Address(absl::StrCat("CompressedKlassPointers::", part))});
  };
  vm.object = {
      .klass = tables.Offset("oopDesc::_metadata._klass"),
      .size_in_klass = tables.Offset("Klass::_layout_helper"),
      .is_compressed = tables.FlagAddress("UseCompressedClassPointers"),
      .is_compact = tables.FlagAddress("UseCompactObjectHeaders"),
      .base = class_encoding("_base"),
      .shift = class_encoding("_shift"),
  };
  const auto encoding = [&](absl::string_view part) {
    return std::max(tables.Address(absl::StrCat("CompressedOops::_narrow_oop.", part)),
                    tables.Address(absl::StrCat("CompressedOops::", part)));
  };
  vm.heap = {
      .is_compressed = tables.FlagAddress("UseCompressedOops"),
      .base = encoding("_base"),
      .shift = encoding("_shift"),
      .uses_z = tables.FlagAddress("UseZGC"),
      .z_is_generational = tables.FlagAddress("ZGenerational"),
      .uses_shenandoah = tables.FlagAddress("UseShenandoahGC"),
  };
  vm.compiler = {
      .env = tables.Offset("CompilerThread::_env"),
      .task = tables.Offset("ciEnv::_task"),
      .method = tables.Offset("CompileTask::_method"),
  };
}

void ReadLocks(const VmTables& tables, VmLayout& vm) {
  vm.method_size = tables.SizeOfType("Method");
  vm.monitor = {
      .owner = tables.Offset("ObjectMonitor::_owner"),
      .pending = std::max(tables.Offset("JavaThread::_current_pending_monitor"),
                          tables.Offset("Thread::_current_pending_monitor")),
      .owner_id = tables.Offset("JavaThread::_monitor_owner_id"),
      .lock_stack = tables.Offset("JavaThread::_lock_stack"),
      .lock_stack_top = tables.Offset("LockStack::_top"),
      .lock_stack_base = tables.Offset("LockStack::_base[0]"),
  };
}

}  // namespace

StatusOr<VmLayout> ReadVmLayout(const VmTables& tables) {
  VmLayout vm{};
  vm.java_version = JavaVersion(tables);
  if (vm.java_version < kOldestVersion) return Failure("this JVM does not give its version");
  vm.counters = tables.Address("PerfMemory::_prologue");
  vm.is_tested = std::ranges::count(kTestedVersions, vm.java_version) != 0;
  vm.number_bias = vm.java_version >= 20 ? 1 : 0;

  Required need(tables);
  ReadThreads(tables, need, vm);
  ReadCodeCache(tables, need, vm);
  ReadCompiledMethods(tables, need, vm);
  ReadMetadata(tables, need, vm);
  ReadExtras(tables, vm);
  ReadLocks(tables, vm);
  if (need.missing() != nullptr) {
    return Failure(absl::StrCat("JDK ", vm.java_version, " does not describe ", need.missing()));
  }
  return vm;
}

}  // namespace prof
