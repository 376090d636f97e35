	.text
	.globl	total
	.type	total,@function
total:
	pushq	%rbx
	xorl	%ebx, %ebx
	movl	$1, %ecx
	.p2align 4
.Lloop:
	movl	%ecx, %eax
	imull	%eax, %eax
	addl	%eax, %ebx
	incl	%ecx
	cmpl	%edi, %ecx
	jle	.Lloop
	movl	%ebx, %edi
	call	show
	movl	%ebx, %eax
	popq	%rbx
	ret
	.size	total, .-total
	.section .note.GNU-stack,"",@progbits
