/* Embeds page.css and page.js. */
#include "tools/stbench/report/page.h"

#define EMBED(name, file)                                                                                    \
    __asm__(".pushsection .rodata\n.globl " #name "\n.hidden " #name "\n" #name ": .incbin \"" REPORT_FOLDER \
            "/" file "\"\n.byte 0\n.popsection")

EMBED(page_style, "page.css");
EMBED(page_script, "page.js");
