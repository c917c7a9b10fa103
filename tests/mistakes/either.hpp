// A file of mistakes is compiled twice: as it stands, when it must compile, and with WRONG defined, when each
// case must give exactly one error, which matches the "expect" line before it.
#pragma once

#ifdef WRONG
#define EITHER(right, wrong) wrong
#else
#define EITHER(right, wrong) right
#endif
