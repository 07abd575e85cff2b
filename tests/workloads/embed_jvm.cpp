// Starts a JVM, and then takes SIGQUIT for itself, as an order to quit. Answers each line of input
// as Phases does. Usage: embed_jvm LIBJVM JVM_FLAG
#include <dlfcn.h>
#include <jni.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>

int main(int argc, char** argv) {
  void* const library = argc == 3 ? dlopen(argv[1], RTLD_NOW) : nullptr;
  if (library == nullptr) return EXIT_FAILURE;
  const auto create =
      reinterpret_cast<decltype(&JNI_CreateJavaVM)>(dlsym(library, "JNI_CreateJavaVM"));
  JavaVMOption option{.optionString = argv[2]};
  JavaVMInitArgs arguments{.version = JNI_VERSION_1_8, .nOptions = 1, .options = &option};
  JavaVM* vm = nullptr;
  void* environment = nullptr;
  if (create(&vm, &environment, &arguments) != JNI_OK) return EXIT_FAILURE;
  signal(SIGQUIT, [](int) { _exit(EXIT_FAILURE); });

  puts("ready");
  fflush(stdout);
  for (std::array<char, 64> line; fgets(line.data(), line.size(), stdin) != nullptr;) {
    printf("finished %s", line.data());
  }
  vm->DestroyJavaVM();
  puts("ok ");
}
