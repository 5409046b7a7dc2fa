// The file SLUICE_ICU_FILE, as the data that ICU's library expects to be linked with.
        .section .rodata.icu, "a", %progbits
        .globl icudt72_dat
        .hidden icudt72_dat
        .type icudt72_dat, %object
        .balign 16
icudt72_dat:
        .incbin SLUICE_ICU_FILE
        .size icudt72_dat, . - icudt72_dat

        .section .note.GNU-stack, "", %progbits
