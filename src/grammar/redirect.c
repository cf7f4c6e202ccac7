/*
 * redirect.c
 *	  Sending the server's direct calls of one function to another.
 *
 * A direct call or jump on x86-64 is an opcode and a 32-bit displacement.  We
 * search the executable's code for those that land on the function, and change
 * their displacements.  A shared library is too far away for 32 bits, so they
 * go through a thunk, on a page that we map just below the executable.
 *
 * The search does not decode instructions.  To be mistaken for a call, other
 * bytes would have to spell both the opcode and the one displacement in 2^32
 * that leads from that place to the function.
 *
 * This runs in the postmaster before it has children, so nothing executes the
 * code while it changes.  The mapping is private: the file is not written, and
 * children inherit the changed pages.
 */
#include "postgres.h"

#include "grammar/redirect.h"

#if defined(__linux__) && defined(__x86_64__)

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#define OPCODE_CALL 0xE8
#define OPCODE_JUMP 0xE9
#define CALL_LENGTH (1 + sizeof(int32))

/* Any more, and this is not a server that we understand. */
#define MAX_CALLS 16

#define THUNK_STRIDE ((uintptr_t) 1024 * 1024)
#define THUNK_ATTEMPTS 256

typedef struct Search
{
	uintptr_t function;
	uintptr_t code_start; /* of the segment that holds the function */
	uintptr_t code_end;
	uintptr_t calls[MAX_CALLS];
	int count; /* may exceed MAX_CALLS */
} Search;

static uintptr_t
page_size(void)
{
	return (uintptr_t) sysconf(_SC_PAGESIZE);
}

/* For dl_iterate_phdr, which visits the executable first. */
static int
find_code(struct dl_phdr_info *object, size_t size, void *arg)
{
	Search *search = arg;

	for (int i = 0; i < object->dlpi_phnum; i++)
	{
		const Elf64_Phdr *segment = &object->dlpi_phdr[i];
		uintptr_t start = object->dlpi_addr + segment->p_vaddr;

		if (segment->p_type == PT_LOAD && segment->p_flags == (PF_R | PF_X) &&
			start <= search->function && search->function < start + segment->p_filesz)
		{
			search->code_start = start;
			search->code_end = start + segment->p_filesz;
		}
	}
	return 1;
}

static void
find_calls(Search *search)
{
	for (uintptr_t at = search->code_start; at + CALL_LENGTH <= search->code_end; at++)
	{
		const uint8 *code = (const uint8 *) at;
		int32 displacement;

		if (code[0] != OPCODE_CALL && code[0] != OPCODE_JUMP)
			continue;
		memcpy(&displacement, code + 1, sizeof(displacement));
		if (at + CALL_LENGTH + displacement != search->function)
			continue;
		if (search->count < MAX_CALLS)
			search->calls[search->count] = at;
		search->count++;
	}
}

/* Above the executable, the page would be in the way of the heap. */
static uint8 *
map_page_below(const Search *search)
{
	uintptr_t wish = TYPEALIGN_DOWN(THUNK_STRIDE, search->code_start);

	for (int i = 0; i < THUNK_ATTEMPTS && wish > THUNK_STRIDE; i++)
	{
		uint8 *page;

		wish -= THUNK_STRIDE;
		page = mmap((void *) wish, page_size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
					-1, 0);
		if (page == MAP_FAILED)
			continue;
		if ((uintptr_t) page < search->code_start &&
			search->code_end - (uintptr_t) page <= PG_INT32_MAX)
			return page;
		munmap(page, page_size());
	}
	return NULL;
}

static bool
write_thunk(uint8 *page, uintptr_t target)
{
	/* jmp *0(%rip): to the address that follows the instruction */
	static const uint8 jump[] = {0xFF, 0x25, 0, 0, 0, 0};

	memcpy(page, jump, sizeof(jump));
	memcpy(page + sizeof(jump), &target, sizeof(target));
	return mprotect(page, page_size(), PROT_READ | PROT_EXEC) == 0;
}

/*
 * The pages stay executable throughout.  A system that forbids changing code
 * would let us give that up, and then refuse to give it back.
 */
static bool
set_writable(const Search *search, bool writable)
{
	bool all = true;

	for (int i = 0; i < search->count; i++)
	{
		uintptr_t page = TYPEALIGN_DOWN(page_size(), search->calls[i]);

		if (mprotect((void *) page, search->calls[i] + CALL_LENGTH - page,
					 PROT_READ | PROT_EXEC | (writable ? PROT_WRITE : 0)) != 0)
			all = false;
	}
	return all;
}

static void
aim_calls(const Search *search, uintptr_t target)
{
	for (int i = 0; i < search->count; i++)
	{
		int32 displacement = (int32) (target - (search->calls[i] + CALL_LENGTH));

		memcpy((uint8 *) search->calls[i] + 1, &displacement, sizeof(displacement));
	}
}

static const char *
change_calls(const Search *search, uintptr_t thunk, bool (*works)(void))
{
	const char *obstacle = NULL;

	if (!set_writable(search, true))
		obstacle = psprintf("The system does not let the server change its code: %m.");
	else
	{
		aim_calls(search, thunk);
		if (!works())
		{
			aim_calls(search, search->function);
			obstacle = "This build of the server does not reach its parser by a direct call.";
		}
	}
	if (!set_writable(search, false) && obstacle == NULL)
		ereport(FATAL, errcode(ERRCODE_SYSTEM_ERROR),
				errmsg("could not make the server's code read-only again: %m"),
				errhint("Remove stream_grammar from shared_preload_libraries."));
	return obstacle;
}

const char *
redirect_calls(AnyFunction original, AnyFunction replacement, bool (*works)(void))
{
	Search search = {.function = (uintptr_t) original};
	const char *obstacle;
	uint8 *thunk;

	dl_iterate_phdr(find_code, &search);
	find_calls(&search);
	if (search.count == 0 || search.count > MAX_CALLS)
		return psprintf("The server has %d direct calls of its parser, where 1 to %d are expected.",
						search.count, MAX_CALLS);
	if ((thunk = map_page_below(&search)) == NULL)
		return "No memory could be mapped near the server's code.";

	if (write_thunk(thunk, (uintptr_t) replacement))
		obstacle = change_calls(&search, (uintptr_t) thunk, works);
	else
		obstacle = psprintf("The system does not let the server add code: %m.");

	if (obstacle != NULL)
		munmap(thunk, page_size());
	else
		elog(DEBUG1, "stream_grammar redirected %d calls", search.count);
	return obstacle;
}

#else

const char *
redirect_calls(AnyFunction original, AnyFunction replacement, bool (*works)(void))
{
	return "It attaches only under Linux on x86-64.";
}

#endif
