// Allocates and frees blocks of 1000 bytes at an even pace, a quarter of them in Rare and the rest
// in Often. Usage: steady_malloc SECONDS
#include <unistd.h>

#include "tests/workloads/workload.h"

static void* volatile block;

OWN_FRAME static void Rare(void) { free(block = malloc(1000)); }
OWN_FRAME static void Often(void) { free(block = malloc(1000)); }

int main(int argc, char** argv) {
  const double start = WallSeconds();
  long blocks = 0;
  while (WallSeconds() - start < NumberArgument(argc, argv, 1)) {
    for (int i = 0; i < 20; i++, blocks++) i < 5 ? Rare() : Often();
    usleep(2000);
  }
  return Report(true, "blocks=%ld seconds=%.2f", blocks, WallSeconds() - start);
}
