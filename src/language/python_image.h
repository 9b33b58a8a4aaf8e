/* Python in a container, where only the image's own interpreter can tell where its files are. */
#pragma once

#include "language/language.h"

/* Sets the executable, and a probe that writes the session's virtual environment. */
void python_image_prepare(struct runtime *runtime);
