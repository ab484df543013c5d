! Prints "ready" and sleeps in a module's procedure.
module physics
contains
    subroutine advance()
        print '(a)', 'ready'
        flush (6)
        call sleep(1000)
    end subroutine
end module

subroutine step()
    use physics
    call advance()
end subroutine

program weather
    call step()
end program
