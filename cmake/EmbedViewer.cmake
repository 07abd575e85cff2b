# Script: joins the viewer in FOLDER into one script and one style sheet, and writes them to OUTPUT
# as C++. Modules follow those that they import and share one scope, so each may use only
# `import { a, b } from './x.js';` and `export` before a declaration, and no two may declare the
# same name. Comments on lines of their own and indentation are left out.
cmake_minimum_required(VERSION 3.22)

function(read_without_comments file result)
  file(READ "${file}" text)
  string(REGEX REPLACE "\n +" "\n" text "\n${text}")
  string(REGEX REPLACE "\n/\\*[^\n]*\\*/\n" "\n" text "${text}")
  string(REGEX REPLACE "\n/\\*\\*(\n\\*( [^\n]*)?)*\n\\*/" "" text "${text}")
  string(REGEX REPLACE "\n//[^\n]*" "" text "${text}")
  string(REGEX REPLACE "\n\n+" "\n" text "${text}")
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

function(add_module name)
  get_property(is_added GLOBAL PROPERTY "added ${name}")
  if(is_added)
    return()
  endif()
  set_property(GLOBAL PROPERTY "added ${name}" TRUE)
  read_without_comments("${FOLDER}/${name}" text)
  string(REGEX MATCHALL "} from '\\./[a-z_]+\\.js'" imports "${text}")
  foreach(import IN LISTS imports)
    string(REGEX MATCH "[a-z_]+\\.js" imported "${import}")
    add_module(${imported})
  endforeach()
  string(REGEX REPLACE "\nimport {[^}]*} from '[^']*';" "" text "${text}")
  string(REPLACE "\nexport " "\n" text "${text}")

  string(REGEX MATCHALL "\n(async function|function|class) [A-Za-z0-9]+" declarations "${text}")
  foreach(declaration IN LISTS declarations)
    string(REGEX MATCH "[A-Za-z0-9]+$" declared "${declaration}")
    get_property(owner GLOBAL PROPERTY "declared ${declared}")
    if(owner)
      message(FATAL_ERROR "${name} and ${owner} both declare ${declared}")
    endif()
    set_property(GLOBAL PROPERTY "declared ${declared}" ${name})
  endforeach()
  set_property(GLOBAL APPEND_STRING PROPERTY script "${text}")
endfunction()

function(sha256_in_base64 text result)
  set(alphabet "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/")
  string(SHA256 hex "${text}")
  set(digits "")
  # Three hex digits make two of base64.
  foreach(at RANGE 0 63 3)
    string(SUBSTRING "${hex}00" ${at} 3 group)
    foreach(shift 6 0)
      math(EXPR index "(0x${group} >> ${shift}) & 63")
      string(SUBSTRING "${alphabet}" ${index} 1 digit)
      string(APPEND digits "${digit}")
    endforeach()
  endforeach()
  string(SUBSTRING "${digits}" 0 43 digits)
  set(${result} "${digits}=" PARENT_SCOPE)
endfunction()

add_module(main.js)
get_property(script GLOBAL PROPERTY script)
read_without_comments("${FOLDER}/viewer.css" style)
if("${script}${style}" MATCHES "</script|</style|<!--|\nimport ")
  message(FATAL_ERROR "the viewer cannot be embedded with this in it: ${CMAKE_MATCH_0}")
endif()
sha256_in_base64("${script}" script_hash)
sha256_in_base64("${style}" style_hash)

file(WRITE "${OUTPUT}" "#include \"output/html/viewer_assets.h\"

namespace prof {
const char* const kViewerScript = R\"viewer(${script})viewer\";
const char* const kViewerStyle = R\"viewer(${style})viewer\";
const char* const kViewerScriptHash = \"${script_hash}\";
const char* const kViewerStyleHash = \"${style_hash}\";
}
")
