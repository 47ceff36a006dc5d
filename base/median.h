#ifndef BASE_MEDIAN_H
#define BASE_MEDIAN_H

#include <stddef.h>

/* Of one value or more, which it sorts. Of an even number it is the upper of the middle two. */
double median_of(double *values, size_t count);

#endif
