! Writes through a null pointer. The Fortran runtime's own handler runs first.
subroutine halo()
    integer, pointer :: cell => null()
    cell = 1 ! segv
end subroutine

program weather
    call halo()
end program
