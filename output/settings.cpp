#include "output/settings.h"

#include "control/config.h"

namespace prof {

OutputSettings OutputSettingsFor(const Config& config) {
  return {.file = config.file,
          .format = config.format,
          .rotates = config.loop.has_value(),
          .style = {.total = config.total,
                    .threads = config.threads,
                    .simple = config.simple,
                    .signatures = config.signatures,
                    .annotate = config.annotate,
                    .libraries = config.libraries,
                    .dotted = config.dotted,
                    .normalize = config.normalize,
                    .include = config.include,
                    .exclude = config.exclude,
                    .holders = config.holders,
                    .fold_idle = config.fold_idle,
                    .flat = config.flat,
                    .traces = config.traces,
                    .page = config.page,
                    .labels = config.labels,
                    .language_names = config.language_names},
          .retention = config.retention,
          .jfr = config.jfr};
}

}  // namespace prof
