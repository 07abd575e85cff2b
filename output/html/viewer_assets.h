// The files of viewer/, which cmake/EmbedViewer.cmake joins at build time. Context: constants only.
#pragma once

namespace prof {

extern const char* const kViewerScript;
extern const char* const kViewerStyle;
// Their SHA-256 in base64, by which the page's security policy allows them and nothing else.
extern const char* const kViewerScriptHash;
extern const char* const kViewerStyleHash;

}  // namespace prof
