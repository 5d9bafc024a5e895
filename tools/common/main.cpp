#include "Tools.h"

int main(int argc, char **argv) { return ck::CK_TOOL_MAIN(argc, argv); }
