// `prof doctor`. Context: reads /proc and files; never in a signal handler.
#pragma once

#include "cli/command.h"

namespace prof {

extern const Command kDoctorCommand;

}  // namespace prof
