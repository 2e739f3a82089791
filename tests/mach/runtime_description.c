/* The runtime of other cases, under a description of this one's own. */
#include "runtime.c"
